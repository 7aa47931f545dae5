"""A deploy changes no decision, however the call comes back."""

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, ScriptedModel

ORDER, KEY = {"order": "A"}, b"k" * 16
CHANGES = {
    "none": {},
    "a new default": {"label": "new"},
    "no confirm": {"confirm": False},
    "both": {"label": "new", "confirm": False},
    "both, and a limit": {"label": "new", "confirm": False, "max_calls": 9},
}


class State(BaseModel):
    told: str = ""


class Service:
    def __init__(self):
        self.state, self.refunds, self.kept = MemoryStateStore(), [], None

    def release(self, label="old", confirm=True, max_calls=None, effects=None):
        registry = aa.Registry()
        executor = aa.Executor(registry, state=self.state, limits=aa.RunLimits(max_calls))

        @registry.tool(confirm=confirm, effects=effects)
        async def refund(order: str, label: str = label) -> str:
            """Refund an order."""
            self.refunds.append(label)
            return "refunded"

        @registry.tool
        async def outer(ctx: aa.ToolContext) -> str:
            """Refund through the executor."""
            return await executor.run("refund", ORDER, ctx)

        return executor

    async def by_id(self, executor):
        call = aa.ToolCall(name="refund", arguments=ORDER, id="c1")
        return (await executor.run_call(call, aa.ToolContext("r"))).text

    async def with_no_id(self, executor):
        call = aa.ToolCall(name="refund", arguments=ORDER)
        return (await executor.run_call(call, aa.ToolContext("r"))).text

    async def inside_a_tool(self, executor):
        return (await executor.run_call(aa.ToolCall(name="outer"), aa.ToolContext("r"))).text

    async def in_a_loop(self, executor, **options):
        model = ScriptedModel(["Done."] if self.kept else [Call("refund", ORDER)])
        ask = self.kept or [aa.Message(role="user", content="Refund")]
        result = await aa.run_tool_loop(
            model, executor.registry, ask, executor=executor, run_id="r", **options
        )
        self.kept = result.messages
        return result.tool_results[0].text

    async def in_a_durable_loop(self, executor):
        return await self.in_a_loop(executor, checkpoint_key=KEY)

    async def in_a_node(self, executor):
        async def node(state, ctx):
            call = aa.ToolCall(name="refund", arguments=ORDER)
            return {"told": (await executor.run_call(call, ctx)).text}

        flow = aa.Flow("f", state=State).node("n", node).end("n")
        runner = aa.FlowRunner(executor, checkpoint_key=KEY)
        self.kept = await (
            runner.recover(flow, "r") if self.kept else runner.run(flow, {}, aa.ToolContext("r"))
        )
        return self.kept.state.told


WAYS = ["by_id", "with_no_id", "inside_a_tool", "in_a_loop", "in_a_durable_loop", "in_a_node"]
PASTS = [(past, way) for past in ("denied", "approved", "finished") for way in WAYS]
PASTS.remove(("finished", "with_no_id"))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("past", "way"), PASTS)
async def test_a_deploy_changes_no_decision(past, way, change):
    service = Service()
    await getattr(service, way)(before := service.release())
    (record,) = await before.pending()
    await (before.resume if past == "finished" else before.decide)(
        record.approval_id, past != "denied"
    )
    told = await getattr(service, way)(after := service.release(**CHANGES[change]))
    assert service.refunds == ([] if past == "denied" else ["old"])
    assert ("approval-denied" if past == "denied" else "refunded") in told
    assert await after.pending() == []


@pytest.mark.parametrize("change", CHANGES.values())
async def test_a_call_with_no_id_is_new_once_its_request_is_used(change):
    service = Service()
    await service.with_no_id(before := service.release())
    await before.resume((await before.pending())[0].approval_id, True)
    told = await service.with_no_id(service.release(**change))
    assert ("approval-pending" if change.get("confirm", True) else "refunded") in told


async def test_a_finished_call_keeps_its_outcome_when_its_tool_is_gone():
    service = Service()
    await service.by_id(before := service.release())
    await before.resume((await before.pending())[0].approval_id, True)
    assert await service.by_id(aa.Executor(aa.Registry(), state=service.state)) == "refunded"


async def test_workers_of_two_releases_never_both_park_and_run_a_call():
    service = Service()

    class Overtaking(aa.Hook):
        async def before_tool(self, inv):
            await service.by_id(service.release(confirm=False, effects="write"))

    gated = service.release()
    assert await service.by_id(gated.derive(hooks=[Overtaking()])) == "refunded"
    assert (service.refunds, await gated.pending()) == (["old"], [])
