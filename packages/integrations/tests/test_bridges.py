import copy
from importlib import metadata

import pytest

import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded, IntegrationError
from agent_adapter.integrations.base import (
    ExportedTool,
    GateCall,
    ModelMeter,
    ask_inline,
    ask_paused,
)
from agent_adapter.integrations.discovery import get_integration
from agent_adapter.runtime import new_id, use_context

ORDER = {"order": "A"}


@pytest.fixture
def refund(shop):
    return ExportedTool(shop.registry.get("refund"), executor=aa.Executor(shop.registry))


@pytest.fixture
def native():
    return aa.ToolContext(call_id=new_id())


async def test_a_token_is_for_one_caller_run_call_and_set_of_arguments(shop, refund, native):
    mine = aa.ToolContext("r", user_id="u1")
    with use_context(mine):
        await ask_inline(aa.AutoApprove(), GateCall(refund, ORDER, native))
    for ctx, arguments, ids in [
        (aa.ToolContext("r", user_id="u2"), ORDER, native),
        (aa.ToolContext("r2", user_id="u1"), ORDER, native),
        (mine, ORDER, aa.ToolContext(call_id="another")),
        (aa.ToolContext("r", user_id="u1"), {"order": "A", "amount": 99}, native),
    ]:
        with use_context(ctx):
            assert not (await refund.run(arguments, ids)).ok
    assert shop.done == []


async def test_a_token_is_used_once_even_by_another_executor(shop, refund, native):
    await ask_inline(aa.AutoApprove(), GateCall(refund, ORDER, native))
    other = ExportedTool(
        refund.spec, executor=aa.Executor(shop.registry, approval=aa.AutoApprove())
    )
    assert (await refund.run(ORDER, native)).ok
    assert (await other.run(ORDER, aa.ToolContext(call_id=native.call_id))).status == "denied"
    assert len(shop.done) == 1


async def test_a_token_is_for_the_integration_whose_gate_gave_it(shop, refund, native):
    await ask_inline(aa.AutoApprove(), GateCall(refund, ORDER, native))
    other = ExportedTool(refund.spec, "another", executor=refund.executor)
    assert (await other.run(ORDER, native)).status == "denied"
    assert (await refund.run(ORDER, native)).ok


async def test_a_later_denial_revokes_an_unused_token(shop, refund, native):
    for port in (aa.AutoApprove(), aa.AutoDeny()):
        await ask_paused(port, [GateCall(refund, ORDER, native)])
    assert (await refund.run(ORDER, native)).status == "denied"
    assert shop.done == []


async def test_two_threads_with_one_call_id_each_get_a_request(refund):
    port, waiting = aa.DeferredApproval(aa.MemoryApprovalStore()), set()
    for thread_id in ("a", "b"):
        call = GateCall(refund, ORDER, aa.ToolContext(call_id="call_0", thread_id=thread_id))
        with pytest.raises(aa.ApprovalPending) as parked:
            await ask_paused(port, [call])
        waiting.add(parked.value.approval_id)
    assert len(waiting) == 2


async def test_identical_calls_with_no_id_each_use_their_own_token(shop, refund):
    with use_context(aa.ToolContext(new_id())):
        for _ in range(2):
            await ask_inline(aa.AutoApprove(), GateCall(refund, ORDER))
        statuses = [(await refund.run(ORDER)).status for _ in range(3)]
    assert statuses == ["ok", "ok", "denied"]


async def test_a_token_does_not_approve_the_calls_inside_its_call(shop, native):
    executor = aa.Executor(shop.registry)

    @shop.registry.tool(confirm=True)
    async def cancel() -> str:
        """Cancel, then refund."""
        return (await executor.run_call(aa.ToolCall(name="refund", arguments=ORDER))).status

    tool = ExportedTool(shop.registry.get("cancel"), executor=executor)
    await ask_inline(aa.AutoApprove(), GateCall(tool, {}, native))
    assert (await tool.run({}, native)).value == "denied"


async def test_a_pause_answered_outside_its_context_keeps_its_caller(
    shop, refund, native, approvals
):
    port, ctx = aa.DeferredApproval(approvals), aa.ToolContext("r", user_id="u1")
    with use_context(ctx):
        assert await refund.needs_approval(ORDER, native)
    with pytest.raises(aa.ApprovalPending) as parked:
        await ask_paused(port, [GateCall(refund, ORDER, native)])
    assert parked.value.request.caller.user_id == "u1"
    await approvals.decide(parked.value.approval_id, True)
    await ask_paused(port, [GateCall(refund, ORDER, native)])
    with use_context(ctx):
        assert [(await refund.run(ORDER, native)).replayed for _ in range(2)] == [False, True]


async def test_a_call_parked_at_a_gate_is_counted_when_it_runs(shop, native, approvals):
    port = aa.DeferredApproval(approvals)
    executor = aa.Executor(shop.registry, approval=port, limits=aa.RunLimits(max_calls=0))
    tool = ExportedTool(shop.registry.get("refund"), executor=executor)
    with pytest.raises(aa.ApprovalPending) as parked:
        await ask_paused(port, [GateCall(tool, ORDER, native)])
    assert (
        await executor.resume(parked.value.approval_id, True)
    ).error.kind == "run-limit-exceeded"


async def test_a_gate_whose_port_breaks_refuses_without_its_text(refund, native):
    broken = aa.CallbackApproval(lambda request: {}["hunter2"])
    answer = await ask_inline(broken, GateCall(refund, ORDER, native))
    assert (answer.allowed, "KeyError" in answer.text, "hunter2" in answer.text) == (
        False,
        True,
        False,
    )


async def test_a_parked_call_is_rejoined_under_the_models_next_id(shop, approvals):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(approvals))
    tool = ExportedTool(shop.registry.get("refund"), executor=executor, ctx=executor.context())
    await executor.decide((await tool.run(ORDER, aa.ToolContext(call_id="c1"))).approval_id, True)
    assert (await tool.run(ORDER, aa.ToolContext(call_id="c2"))).ok
    assert len(await approvals.list()) == 1


async def test_reserved_names_are_renamed_for_the_model_only(shop):
    def configure(config: str, config_: str) -> list:
        """Configure."""
        return [config, config_]

    tool = copy.deepcopy(ExportedTool(aa.build_spec(configure), reserved=["config"]))
    assert tool.schema_model.model_json_schema()["required"] == ["config__", "config_"]
    assert (await tool.run('{"config__": "a", "config_": "b"}')).value == ["a", "b"]


async def test_any_runner_can_stand_in_for_an_executor(shop):
    class Wrapper:
        run_spec = aa.Executor(shop.registry).run_spec

    tools = [ExportedTool(shop.registry.get(n), executor=Wrapper()) for n in ("status", "refund")]
    assert [(await tool.run(ORDER)).status for tool in tools] == ["ok", "denied"]


async def test_a_meter_charges_unreported_usage_as_unknown_and_skips_guardrails():
    hooks = [aa.GuardrailHook(lambda *_: False, on="llm_request"), aa.BudgetHook(1, estimate_usd=1)]
    executor = aa.Executor(ledger=aa.Ledger(), hooks=hooks)
    meter = ModelMeter(executor, ctx=executor.context())
    call = await meter.start("gpt-4o-mini")
    await call.finish(None)
    await call.fail(OSError())
    assert [entry.cost_usd for entry in executor.ledger.entries()] == [None]
    with pytest.raises(BudgetExceeded):
        meter.start_sync("gpt-4o-mini")


async def test_a_metered_call_is_ended_only_by_a_block_that_raises():
    executor = aa.Executor(hooks=[aa.BudgetHook(1, estimate_usd=1)])
    meter = ModelMeter(executor, ctx=executor.context())
    with pytest.raises(OSError), meter.start_sync("gpt-4o-mini"):
        raise OSError
    with pytest.raises(OSError):
        async with await meter.start("gpt-4o-mini"):
            raise OSError
    async with await meter.start("gpt-4o-mini") as call:  # the failures gave their holds back
        pass
    with call, pytest.raises(BudgetExceeded):
        await meter.start("gpt-4o-mini")
    with pytest.raises(BudgetExceeded):
        await meter.start("gpt-4o-mini")


@pytest.mark.parametrize("wanted", ["pydantic<2", "pydantic[email]<99,>=98.1"])
def test_a_framework_outside_its_range_is_refused_before_it_is_imported(
    wanted, tmp_path, monkeypatch
):
    from agent_adapter._plugins import rescan

    (info := tmp_path / "picky-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: picky\nVersion: 1\nRequires-Dist: {wanted}\n")
    (info / "entry_points.txt").write_text("[agent_adapter.integrations]\npicky = nowhere:IT\n")
    monkeypatch.syspath_prepend(tmp_path)
    rescan()
    try:
        with pytest.raises(IntegrationError) as refused:
            get_integration("picky")
    finally:
        rescan()
    assert f"pydantic {metadata.version('pydantic')} is outside the supported range" in str(
        refused.value
    )


def test_a_gate_never_guesses_an_export_that_belongs_to_a_caller(shop):
    mine = ExportedTool(shop.registry.get("refund"), "sample", ctx=aa.ToolContext(user_id="u1"))
    assert ExportedTool.find("sample", "refund", mine.id) is mine
    with pytest.raises(IntegrationError, match="tools="):
        ExportedTool.find("sample", "refund", "an id from another process")
