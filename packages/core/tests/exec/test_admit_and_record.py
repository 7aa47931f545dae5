"""Calls that something else runs."""

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolTimeout, ToolUsageError
from agent_adapter.exec import Admission
from agent_adapter.tracing import EventLog

REFUND = aa.ToolCall(name="refund", arguments={"order": "A"}, id="c1")


@pytest.fixture
def worker(shop, tmp_path):
    return lambda **options: aa.Executor(shop.registry, state=tmp_path / "state.db", **options)


def sent(admission):
    return Admission.model_validate_json(admission.model_dump_json())


async def test_hooks_and_sinks_see_the_call_and_its_function_is_not_run(shop):
    class Shouting(aa.Hook):
        async def before_tool(self, inv):
            inv.replace_arguments({"to": "Y"})

        async def after_tool(self, inv, value):
            return value.upper()

    executor = aa.Executor(shop.registry, hooks=[Shouting()], sink=(events := EventLog()))
    admission = await executor.admit(aa.ToolCall(name="mail", arguments={"to": "x"}))
    assert (admission.may_run, admission.call.arguments) == (True, {"to": "Y"})
    assert (await executor.record(admission, "sent")).value == "SENT"
    assert ([event.type for event in events], shop.done) == (["tool.start", "tool.finish"], [])


@pytest.mark.parametrize("travel", [lambda admission: admission, sent])
async def test_an_approved_call_is_admitted_once_and_recorded_anywhere(worker, travel):
    ctx = aa.ToolContext("r", user_id="ann")
    parked = await worker().admit(REFUND, ctx)
    assert (parked.may_run, parked.result.status) == (False, "pending")
    edit = aa.Decision(approved=True, edited_args={"order": "A", "amount": 3})
    await worker().decide(parked.result.approval_id, edit)
    admission = await worker().admit(REFUND, ctx)
    assert admission.call.arguments["amount"] == 3
    assert (await worker().admit(REFUND, ctx)).result.error.kind == "recovery-needs-decision"
    assert (await worker().record(travel(admission), "paid")).edited["amount"] == 3
    assert (await worker().admit(REFUND, ctx)).result.value == "paid"
    for used in (travel(admission), parked):
        with pytest.raises(ToolUsageError, match="has its result already"):
            await worker().record(used, "paid again")


async def test_an_error_keeps_its_text_to_itself_and_a_timeout_leaves_doubt(worker):
    executor = worker(approval=aa.AutoApprove())
    failed = await executor.record(await executor.admit(REFUND), error=OSError("hunter2"))
    assert (failed.error.kind, "hunter2" in failed.text) == ("tool-failed", False)
    admission = await executor.admit(REFUND, aa.ToolContext("r"))
    await executor.record(sent(admission), error=ToolTimeout("no answer"))
    assert len(await executor.in_doubt()) == 1


def test_a_tool_of_another_program_is_limited_and_marks_its_run(worker):
    def spec(name, **options):
        schema = {"type": "object"}
        return aa.spec_from_schema(name, "Theirs.", schema, lambda: None, **options)

    fetch, write, ctx = (
        spec("fetch", tags=["untrusted"]),
        spec("write", effects="write"),
        aa.ToolContext("r"),
    )
    admission = worker().admit_sync(aa.ToolCall(name="fetch"), ctx, spec=fetch)
    assert worker().record_sync(sent(admission), "a page", spec=fetch).untrusted == ("fetch",)
    held = worker().admit_sync(aa.ToolCall(name="write"), aa.ToolContext("r"), spec=write)
    assert held.result.status == "pending"
