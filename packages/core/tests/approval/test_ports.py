import asyncio

import pytest

import agent_adapter as aa
from agent_adapter.approval import ask_each
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ConfigError,
    GuardrailBlocked,
    RecoveryNeedsDecision,
    ToolArgsInvalid,
    ToolTimeout,
    ToolUsageError,
)
from agent_adapter.tracing import EventLog

REFUND = aa.ToolCall(name="refund", arguments={"order": "A"})


def asking(shop, answer, **options):
    return aa.Executor(shop.registry, approval=aa.CallbackApproval(answer), **options)


def test_a_callback_decides_each_call(shop):
    executor = asking(shop, lambda request: request.arguments["amount"] < 50)
    assert executor.run_sync("refund", {"order": "A"}) == {"refunded": 10}
    with pytest.raises(aa.ApprovalDenied):
        executor.run_sync("refund", {"order": "B", "amount": 80})
    assert shop.done == [("refund", "A", 10)]


async def test_a_declined_call_never_enters_its_function(shop):
    executor = aa.Executor(shop.registry, approval=aa.AutoDeny(reason="closed today"))
    result = await executor.run_call(REFUND)
    assert (result.status, result.exception.reason, shop.done) == ("denied", "closed today", [])


async def test_without_a_port_even_a_context_that_claims_approval_is_denied(shop):
    forged = aa.ToolContext(run_id="r", approval=aa.Decision(approved=True))
    with pytest.raises(aa.ApprovalDenied, match="no approval port configured"):
        await aa.Executor(shop.registry).run("refund", {"order": "A"}, forged)
    assert shop.done == []


async def test_a_port_that_raises_stops_the_call_without_its_text(shop):
    def broken(request):
        raise OSError("postgres://admin:hunter2@db")

    result = await asking(shop, broken).run_call(REFUND)
    assert (result.error.kind, result.error.retryable, shop.done) == ("unavailable", True, [])
    assert "OSError" in result.text
    assert "hunter2" not in result.text


@pytest.mark.parametrize("answer", ["no", 1, None, {"approved": True}])
async def test_an_answer_that_is_merely_truthy_approves_nothing(answer, shop):
    with pytest.raises(ToolUsageError, match="True, False or an ApprovalDecision"):
        await asking(shop, lambda request: answer).run("refund", {"order": "A"})
    assert shop.done == []


async def test_a_port_cannot_change_the_call_by_changing_its_request(shop):
    async def meddle(request):
        request.arguments["amount"] = 999
        return True

    await asking(shop, meddle).run_call(REFUND)
    assert shop.done == [("refund", "A", 10)]


async def test_edited_arguments_are_validated_and_guarded_before_they_run(shop):
    guard = aa.GuardrailHook(lambda stage, args: args["amount"] < 100)

    def editing(amount):
        decision = aa.Decision(approved=True, edited_args={"order": "A", "amount": amount})
        return asking(shop, lambda request: decision, hooks=[guard])

    assert isinstance((await editing("many").run_call(REFUND)).exception, ToolArgsInvalid)
    assert isinstance((await editing(500).run_call(REFUND)).exception, GuardrailBlocked)
    assert shop.done == []
    assert (await editing(4).run_call(REFUND)).value == {"refunded": 4}


async def test_a_confirm_rule_asks_only_where_it_says_so(shop):
    @shop.registry.tool(confirm=lambda call, ctx: call.arguments["amount"] > 5)
    def pay(amount: int = 10) -> int:
        """Pay."""
        return amount

    executor = aa.Executor(shop.registry, approval=aa.AutoDeny())
    assert await executor.run("pay", {"amount": "5"}) == 5
    with pytest.raises(aa.ApprovalDenied):
        await executor.run("pay")


@pytest.mark.parametrize("rule", [lambda call, ctx: None, lambda call, ctx: 1 / 0])
async def test_a_broken_confirm_rule_stops_the_call(rule, shop):
    shop.registry.wrap(shop.registry.get("mail").func, name="send", confirm=rule)
    with pytest.raises(ToolUsageError, match="confirm rule"):
        await aa.Executor(shop.registry, approval=aa.AutoApprove()).run("send", {"to": "x"})
    assert shop.done == []


async def test_a_hook_can_require_approval_and_say_why(shop):
    class Outsiders(aa.Hook):
        async def before_tool(self, inv):
            inv.require_approval("outside address")

    hints = []
    executor = asking(shop, lambda request: bool(hints.append(request.hint)), hooks=[Outsiders()])
    with pytest.raises(aa.ApprovalDenied):
        await executor.run("mail", {"to": "x"})
    assert (hints, shop.done) == (["outside address"], [])


async def test_an_approved_call_that_comes_back_under_its_id_is_not_repeated(shop):
    executor = aa.Executor(shop.registry, approval=aa.AutoApprove())
    ctx, call = executor.context(), aa.ToolCall(name="refund", arguments={"order": "A"}, id="c1")
    first, again = await executor.run_call(call, ctx), await executor.run_call(call, ctx)
    assert (again.value, again.replayed, len(shop.done)) == (first.value, True, 1)
    both = await executor.run_many([call, call], executor.context())
    assert (len(shop.done), [result.replayed or not result.ok for result in both].count(False)) == (
        2,
        1,
    )


async def test_an_approved_call_that_timed_out_is_not_repeated_under_its_id(shop):
    @shop.registry.tool(confirm=True, timeout=0.01, retries=2)
    async def wire() -> None:
        """Wire money."""
        shop.done.append("wired")
        await asyncio.Event().wait()

    executor = aa.Executor(shop.registry, approval=aa.AutoApprove())
    ctx = executor.context(call_id="c1")
    for error in (ToolTimeout, RecoveryNeedsDecision):
        with pytest.raises(error):
            await executor.run("wire", {}, ctx)
    assert shop.done == ["wired"]


async def test_the_tool_sees_its_decision_and_sinks_see_no_secret(shop):
    @shop.registry.tool(confirm=True)
    def rotate(api_key: str, ctx: aa.ToolContext) -> str:
        """Rotate a key."""
        return ctx.approval.decided_by

    seen, events = [], EventLog()

    def review(request):
        seen.extend([repr(request), request.shown_arguments])
        return aa.Decision(approved=True, decided_by="reviewer")

    assert await asking(shop, review, sink=events).run("rotate", {"api_key": "k-123"}) == "reviewer"
    assert [event.type for event in events] == [
        "tool.start",
        "approval.requested",
        "approval.decided",
        "tool.finish",
    ]
    assert "k-123" not in repr([seen, events.events])


@pytest.mark.parametrize("approval", [lambda request: True, aa.AutoApprove, True])
def test_something_that_is_no_port_is_refused_with_the_fix(approval):
    with pytest.raises(ConfigError, match="CallbackApproval"):
        aa.Executor(approval=approval)


async def test_asking_for_several_uses_no_decision_until_all_exist_and_pass(approvals):
    port = aa.DeferredApproval(approvals)
    requests = [aa.ApprovalRequest(approval_id=n, run_id="r", call_id=n, tool="t") for n in "ab"]
    with pytest.raises(aa.ApprovalPending) as pending:
        await ask_each(port, requests)
    assert list(pending.value.requests) == requests
    await approvals.decide("a", True)
    await approvals.decide("b", False)

    def refuse_b(request, decision):
        assert request.call_id != "b"

    with pytest.raises(AssertionError):
        await ask_each(port, requests, vet=refuse_b)
    assert [decision.approved for decision in await ask_each(port, requests)] == [True, False]
    assert [decision.approved for decision in await ask_each(port, requests)] == [False, False]
    with pytest.raises(ApprovalAlreadyUsed):
        await port.request(requests[0])
