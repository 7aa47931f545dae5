import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.authoring.calls import call_digest
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import ExportedTool, GateCall, ask_paused
from agent_adapter.integrations.base._contexts import run_of_its_own
from agent_adapter.runtime import new_id, use_context
from agent_adapter.state import MemoryStateStore

ORDER = {"order": "A"}


class Flaky(MemoryStateStore):
    is_down = False

    async def commit(self, writes):
        if self.is_down:
            raise ConnectionError
        return await super().commit(writes)


def worker(done, run_id="", *, confirm=False, **options):
    def book(order: str, ctx: aa.ToolContext) -> int:
        """Book."""
        done.append(ctx.idempotency_key)
        return len(done)

    spec = aa.build_spec(book, effects="write", confirm=confirm)
    ctx = aa.ToolContext(run_id) if run_id else None
    return ExportedTool(spec, executor=aa.Executor(**options), ctx=ctx)


def call_0():
    return aa.ToolContext(call_id="call_0")


@pytest.mark.parametrize("run_id", ["", "r"])
async def test_a_write_runs_once_for_each_turn_whichever_worker_gets_it(run_id):
    done, state = [], MemoryStateStore()
    results = [
        await worker(done, run_id, state=state).run(ORDER, call_0(), turn=turn) for turn in "abab"
    ]
    assert [result.value for result in results] == [1, 2, 1, 2] and len(set(done)) == 2


async def test_turns_that_race_for_an_id_on_two_workers_both_run():
    done, state, both = [], MemoryStateStore(), asyncio.Barrier(2)

    async def approve(request):
        await both.wait()
        return True

    options = {"confirm": True, "state": state, "approval": aa.CallbackApproval(approve)}
    calls = [worker(done, "r", **options).run(ORDER, call_0(), turn=turn) for turn in "ab"]
    assert sorted(result.value for result in await asyncio.gather(*calls)) == [1, 2]


async def test_a_tool_that_waited_on_an_inner_call_does_not_repeat_its_write():
    registry, done = aa.Registry(), []
    executor = aa.Executor(registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    registry.wrap(lambda: done.append("hold"), name="hold", description="Hold.", effects="write")
    registry.wrap(lambda: done.append("pay"), name="pay", description="Pay.", confirm=True)

    @registry.tool
    async def order() -> None:
        """Hold, then pay."""
        await executor.run("hold", {})
        await executor.run("pay", {})

    tool = ExportedTool(registry.get("order"), executor=executor, ctx=executor.context())
    await executor.decide((await tool.run({}, aa.ToolContext(call_id="c1"))).approval_id, True)
    assert (await tool.run({}, aa.ToolContext(call_id="c2"))).ok and done == ["hold", "pay"]
    assert (await tool.run({}, aa.ToolContext(call_id="c1"))).status == "pending"


async def test_an_outage_gives_an_inline_decision_back():
    done, state, turn = [], Flaky(), new_id()
    tool = worker(done, confirm=True, state=state)
    await ask_paused(aa.AutoApprove(), [GateCall(tool, ORDER, call_0(), turn)])
    state.is_down = True
    assert (await tool.run(ORDER, call_0(), turn=turn)).error.kind == "unavailable"
    state.is_down = False
    assert [(await tool.run(ORDER, call_0(), turn=turn)).value for _ in range(2)] == [1, 1]


async def test_a_turn_that_the_rule_lets_pass_does_not_get_an_earlier_outcome():
    rules, done = [True, True, False, False], []
    tool = worker(done, new_id(), confirm=lambda call, ctx: rules.pop(0))
    for turn in "ab":
        await ask_paused(aa.AutoApprove(), [GateCall(tool, ORDER, call_0(), turn)])
        await tool.run(ORDER, call_0())
    assert len(done) == 2


async def test_a_pause_is_never_answered_as_another_callers():
    tool, asked = worker([], confirm=True), []
    port = aa.CallbackApproval(lambda request: asked.append(request.caller.user_id) or True)
    for user_id in ("ann", "bob"):
        with use_context(aa.ToolContext(user_id=user_id)):
            await tool.needs_approval(ORDER, call_0())
            await tool.needs_approval(ORDER, call_0(), turn=user_id)
    await ask_paused(port, [GateCall(tool, ORDER, call_0(), "ann")])
    with pytest.raises(IntegrationError, match="use_context"):
        await ask_paused(port, [GateCall(tool, ORDER, call_0())])
    assert asked == ["ann"]


async def test_a_request_of_format_1_goes_to_the_first_turn_that_comes_for_it():
    done, store, turn = [], StateApprovalStore(MemoryStateStore()), new_id()
    run_id = run_of_its_own("", "call_0", call_digest("book", ORDER))
    ids = {"approval_id": "apr_1", "run_id": run_id, "call_id": "call_0"}
    await store.create(aa.ApprovalRequest(**ids, tool="book", arguments=ORDER))
    await store.decide("apr_1", aa.Decision(approved=True))
    tool, port = worker(done, confirm=True), aa.DeferredApproval(store)
    for _ in range(2):
        await ask_paused(port, [GateCall(tool, ORDER, call_0(), turn)])
        assert (await tool.run(ORDER, call_0(), turn=turn)).value == 1
    with pytest.raises(aa.ApprovalPending):
        await ask_paused(port, [GateCall(tool, ORDER, call_0(), "another")])
