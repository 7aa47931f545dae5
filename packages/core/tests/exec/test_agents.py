import pytest

import agent_adapter as aa
from agent_adapter.authoring import InnerCalls
from agent_adapter.exec import HandoffModel, LoopAgent, agent_depth, agent_tool, handoff
from agent_adapter.testing import ScriptedModel

ASK = [aa.Message(role="user", content="Refund A")]


def calling(*calls):
    """A model that makes these calls, all with one id, and then repeats the last result."""

    def reply(request):
        if request.messages[-1].role == "tool":
            return request.messages[-1].content
        return {"tool_calls": [{"name": n, "arguments": a, "id": "c0"} for n, a in calls]}

    return ScriptedModel(reply)


def holding(*specs):
    registry = aa.Registry()
    registry.add_many(specs)
    return registry


def nested(shop, depth, **options):
    """A model and its registry, with `depth` agents between them and the shop's tools."""
    model, registry = calling(("mail", {"to": "x"}), ("refund", {"order": "A"})), shop.registry
    for level in range(depth):
        agent, name = LoopAgent(model, registry, "Be brief."), f"desk{level}"
        registry = holding(agent_tool(agent, name=name, description="A desk.", **options))
        model = calling((name, {"task": "refund A"}))
    return model, registry


async def test_an_agent_works_inside_the_calling_run_and_its_limits(shop):
    model, team = nested(shop, 1)
    limits, ledger = aa.RunLimits(max_calls=2, max_concurrency=1), aa.Ledger()
    executor = aa.Executor(team, limits=limits, ledger=ledger, approval=aa.AutoApprove())
    result = await aa.run_tool_loop(model, team, ASK, executor=executor)
    assert ("run-limit-exceeded" in result.final.text, shop.done) == (True, [("mail", "x")])
    assert set(ledger.summary(result.run_id).by_stage) >= {"tool_loop", "desk0"}


@pytest.mark.parametrize("by", ["decide", "resume"])
async def test_an_approval_three_agents_deep_surfaces_and_runs_once(by, shop, approvals):
    def restart():
        model, team = nested(shop, 3)
        return model, team, aa.Executor(team, approval=aa.DeferredApproval(approvals))

    model, team, executor = restart()
    parked = await aa.run_tool_loop(model, team, ASK, executor=executor)
    (request,) = parked.pending
    assert request.tool == "refund"
    await getattr(restart()[2], by)(request.approval_id, True)
    for _ in range(2):
        model, team, executor = restart()
        options = {"executor": executor, "run_id": parked.run_id}
        result = await aa.run_tool_loop(model, team, parked.messages, **options)
        assert result.final.text == '{"refunded": 10}'
    assert shop.done == [("mail", "x"), ("refund", "A", 10)]
    assert len(await approvals.list()) == 1


async def test_a_gated_agent_is_approved_once_and_then_goes_on(shop, approvals):
    _, team = nested(shop, 1, confirm=True)
    executor = aa.Executor(team, approval=aa.DeferredApproval(approvals))
    ctx, asked = executor.context(), []
    call = aa.ToolCall(name="desk0", arguments={"task": "refund A"})
    while (result := await executor.run_call(call, ctx)).status == "pending":
        asked.append(result.exception.tool)
        await executor.decide(result.approval_id, True)
    assert (asked, result.ok, await executor.in_doubt()) == (["desk0", "refund"], True, [])
    assert shop.done == [("mail", "x"), ("refund", "A", 10)]


async def test_an_agent_called_with_no_id_goes_on_from_where_it_parked(shop, approvals):
    _, team = nested(shop, 1)
    executor = aa.Executor(team, approval=aa.DeferredApproval(approvals))
    ctx, call = executor.context(), aa.ToolCall(name="desk0", arguments={"task": "refund A"})
    await executor.resume((await executor.run_call(call, ctx)).approval_id, True)
    assert (await executor.run_call(call, ctx)).value == '{"refunded": 10}'
    assert shop.done == [("mail", "x"), ("refund", "A", 10)]


async def test_resume_uses_the_agents_own_tool_and_rules(shop, approvals):
    port = aa.DeferredApproval(approvals)
    small = aa.GuardrailHook(lambda stage, args: args.get("amount", 0) < 50)
    model, team = nested(shop, 1, executor=aa.Executor(approval=port, hooks=[small]))
    team.wrap(shop.registry.get("status").func, name="refund")
    boss = aa.Executor(team, approval=port)
    (request,) = (await aa.run_tool_loop(model, team, ASK, executor=boss)).pending
    large = aa.Decision(approved=True, edited_args={"order": "A", "amount": 99})
    assert (await boss.resume(request.approval_id, large)).error.kind == "guardrail-blocked"
    await boss.resume(request.approval_id, True)
    assert shop.done[1:] == [("refund", "A", 10)]


async def test_agents_nest_no_deeper_than_their_limit(shop):
    model, team = nested(shop, 3, max_depth=2)
    result = await aa.run_tool_loop(model, team, ASK)
    assert ("more than 2 agents deep" in result.final.text, shop.done) == (True, [])


async def test_a_function_can_be_the_agent():
    async def with_context(task, ctx):
        return f"{task} for {ctx.user_id} at depth {agent_depth()}"

    executor = aa.Executor(
        holding(
            agent_tool(with_context, name="a", description="An agent."),
            agent_tool(str.upper, name="b", description="An agent."),
        )
    )
    assert (
        await executor.run("a", {"task": "t"}, aa.ToolContext(user_id="u")) == "t for u at depth 1"
    )
    assert (await executor.run("b", {"task": "t"}), agent_depth()) == ("T", 0)


@pytest.mark.parametrize("streamed", [False, True])
async def test_a_handoff_ends_the_loop_with_the_other_agents_answer(streamed, shop):
    desk, front, text = ScriptedModel(["On its way."]), calling(("to_desk", {"task": "A"})), []
    doors = holding(handoff(LoopAgent(desk, shop.registry), name="to_desk", description="Desk."))
    options = {"max_steps": 1, "on_text": text.append if streamed else None}
    result = await aa.run_tool_loop(HandoffModel(front, doors), doors, ASK, **options)
    assert (result.finish, result.final.text, len(front.requests)) == ("stop", "On its way.", 1)
    assert [message.content for message in desk.requests[0].messages] == ["Refund A", "A"]
    assert "".join(text) == "On its way." * streamed


async def test_a_handoff_that_fails_leaves_the_turn_with_the_first_model(shop):
    stuck = LoopAgent(calling(("status", {"order": "A"})), shop.registry, max_steps=1)
    doors = holding(handoff(stuck, name="to_desk", description="Desk."))
    front = calling(("to_desk", {"task": "A"}))
    result = await aa.run_tool_loop(HandoffModel(front, ["to_desk"]), doors, ASK)
    assert ("no answer after 1 steps" in result.final.text, len(front.requests)) == (True, 2)


async def test_what_derive_adds_holds_inside_an_agent_that_names_the_first_executor(shop):
    boss = aa.Executor(aa.Registry(), approval=aa.AutoApprove())
    model, team = nested(shop, 1, executor=boss)
    no_mail = aa.GuardrailHook(lambda stage, args: "to" not in args)
    strict = boss.derive(hooks=[no_mail], approval=aa.AutoDeny())
    result = await aa.run_tool_loop(model, team, ASK, executor=strict)
    assert ("approval-denied" in result.final.text, shop.done) == (True, [])


async def test_a_function_agent_with_a_loop_of_its_own_finds_its_approval(shop, approvals):
    async def desk(task):
        model = calling(("refund", {"order": "A"}))
        result = await aa.run_tool_loop(model, shop.registry, ASK, executor=executor)
        if result.pending:
            raise aa.ApprovalPending(*result.pending)
        return result.final.text

    team = holding(agent_tool(desk, name="desk", description="A desk."))
    executor = aa.Executor(team, approval=aa.DeferredApproval(approvals))
    ctx, call = executor.context(), aa.ToolCall(name="desk", arguments={"task": "t"}, id="c1")
    await executor.decide((await executor.run_call(call, ctx)).approval_id, True)
    assert ((await executor.run_call(call, ctx)).ok, len(shop.done)) == (True, 1)


@pytest.mark.parametrize("declared", [True, False])
async def test_only_a_tool_that_declares_its_inner_calls_is_entered_again(
    declared, shop, approvals
):
    entered = []

    async def forward(order: str, ctx: aa.ToolContext) -> str:
        """Hand a refund on."""
        entered.append(order)
        return await executor.run_spec(shop.registry.get("refund"), {"order": order}, ctx)

    inner = InnerCalls(tools=shop.registry) if declared else None
    outer = aa.build_spec(forward, kind="agent", confirm=True, inner=inner)
    executor = aa.Executor(holding(outer), approval=aa.DeferredApproval(approvals))
    ctx, call = executor.context(), aa.ToolCall(name="forward", arguments={"order": "A"}, id="c")
    for _ in range(2):
        await executor.run_call(call, ctx)
        (waiting,) = await executor.pending()
        await executor.decide(waiting.request.approval_id, True)
    result = await executor.run_call(call, ctx)

    assert (result.ok, len(entered), len(shop.done)) == (
        (True, 2, 1) if declared else (False, 1, 0)
    )


def test_a_wrong_part_of_an_agent_is_refused_when_it_is_defined(shop):
    agent = LoopAgent(calling(), shop.registry)
    for mistake, says in [
        (lambda: LoopAgent("openai:gpt-5.4", shop.registry), "model must have"),
        (lambda: agent_tool(agent, name="a", description="A.", executor=shop.registry), "Executor"),
        (lambda: HandoffModel(calling(), list(shop.registry)), "must be a str"),
    ]:
        with pytest.raises(aa.errors.ConfigError, match=says):
            mistake()
