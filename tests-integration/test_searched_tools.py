"""A tool behind `call_tool` is under every rule that it would be under in the model's own list."""

import pytest

import agent_adapter as aa
from agent_adapter import agents, policy, retrieval, testing

PAY = testing.Call("call_tool", {"name": "pay", "arguments": {"amount": "500"}})


class Shop:
    def __init__(self, confirm=False):
        self.paid, catalogue = [], aa.Registry()

        @catalogue.tool(confirm=confirm)
        def pay(amount: int) -> str:
            """Pay a bill."""
            self.paid.append(amount)
            return "paid"

        port = aa.DeferredApproval(aa.MemoryApprovalStore())
        self.executor = aa.Executor(aa.Registry(), approval=port)
        self.pair = retrieval.ToolIndex(catalogue).tools(executor=self.executor)

    def agent(self, *steps, **options):
        model = testing.ScriptedModel([*steps, PAY, "Done."])
        return agents.Agent("clerk", model=model, **{"tools": self.pair, **options})


@pytest.mark.parametrize("is_related", [True, False])
async def test_a_policy_that_is_applied_later_hides_and_denies(is_related):
    shop = Shop()
    executor = shop.executor if is_related else aa.Executor(aa.Registry())
    governed = policy.load_policy({"default": "deny"}).apply(executor)
    agent = shop.agent(testing.Call("search_tools", {"query": "pay"}))
    result = await agent.run("Pay", executor=governed)
    assert (result.messages[2].content, shop.paid) == ("[]", [])


async def test_an_agents_hooks_see_the_inner_call():
    shop, seen = Shop(), []

    class Watch(aa.Hook):
        def before_tool(self, inv):
            seen.append(inv.spec.name)

    await shop.agent(hooks=[Watch()]).run("Pay", executor=shop.executor)
    assert (seen, shop.paid) == (["call_tool", "pay"], [500])


@pytest.mark.parametrize(
    "confirm", [True, ["pay"], lambda call, ctx: call.arguments.get("amount", 0) > 100]
)
async def test_an_agents_confirm_holds_and_the_call_can_be_edited(confirm):
    shop = Shop()
    agent, where = shop.agent(confirm=confirm), {"executor": shop.executor, "thread_id": "t"}
    parked = await agent.run("Pay", **where)
    assert ([request.tool for request in parked.pending], shop.paid) == (["pay"], [])
    done = await agent.resume(aa.Decision(approved=True, edited_args={"amount": 2}), **where)
    assert (done.output, shop.paid) == ("Done.", [2])


async def test_a_call_that_is_approved_outside_and_inside_is_not_left_in_doubt():
    shop = Shop(confirm=True)
    agent, where = shop.agent(confirm="call_tool"), {"executor": shop.executor, "thread_id": "t"}
    turns = [await agent.run("Pay", **where), await agent.resume(True, **where)]
    assert [turn.pending[0].tool for turn in turns] == ["call_tool", "pay"]
    assert ((await agent.resume(True, **where)).output, shop.paid) == ("Done.", [500])
    assert await shop.executor.in_doubt() == []


async def test_a_replay_asks_for_the_inner_approval_and_has_no_effect(tmp_path):
    for record, paid in ((True, [500]), (False, [])):
        shop = Shop(confirm=True)
        with testing.Replay(tmp_path / "pay.json", record=record) as replay:
            agent = shop.agent(tools=replay.tools(shop.pair))
            where = {"executor": shop.executor, "thread_id": "t"}
            assert (await agent.run("Pay", **where)).status == "pending"
            done = await agent.resume(True, **where)
        assert (done.messages[-2].content, shop.paid) == ("paid", paid)


async def test_a_resume_finds_the_tool_behind_the_pair_and_keeps_the_resumers_guards():
    shop = Shop(confirm=True)
    rules = policy.load_policy({"guards": [{"guard": "blocklist", "entities": ["paid"]}]})
    executor = rules.apply(aa.Executor(shop.pair, approval=shop.executor.approval))
    (request,) = (await shop.agent().run("Pay", executor=executor)).pending
    result = await executor.resume(request.approval_id, True)
    assert (result.error.kind, shop.paid) == (aa.errors.GuardrailBlocked.kind, [500])
