import asyncio
from datetime import date

import pytest
from pydantic import BaseModel, SecretStr

import agent_adapter as aa
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalAlreadyUsed,
    ApprovalNotFound,
    ConfigError,
    RecoveryNeedsDecision,
    RunLimitExceeded,
    ToolArgsInvalid,
    ToolNotFound,
    ToolUsageError,
)
from agent_adapter.runtime import use_context
from agent_adapter.tracing import EventLog


@pytest.fixture
def worker(shop, approvals):
    """Make an executor that shares nothing but the store, as one in another process would."""
    return lambda **more: aa.Executor(
        shop.registry, approval=aa.DeferredApproval(approvals), **more
    )


def refund(order="A", id="", **more):
    return aa.ToolCall(name="refund", arguments={"order": order, **more}, id=id)


def test_a_parked_call_runs_once_on_resume(shop, worker):
    with pytest.raises(aa.ApprovalPending) as parked:
        worker().run_sync("refund", {"order": "A"})
    assert shop.done == []
    approval_id = parked.value.approval_id
    assert worker().resume_sync(approval_id, True, decided_by="lead").value == {"refunded": 10}
    with pytest.raises(ApprovalAlreadyUsed) as used:
        worker().resume_sync(approval_id, True)
    assert (used.value.in_doubt, len(shop.done)) == (False, 1)


async def test_resume_says_why_it_cannot(shop, worker):
    executor = worker()
    approval_id = (await executor.run_call(refund())).approval_id
    with pytest.raises(ApprovalNotFound):
        await executor.resume("apr_unknown", True)
    with pytest.raises(aa.ApprovalPending):
        await executor.resume(approval_id)
    with pytest.raises(ToolUsageError):
        await executor.resume(approval_id, "yes")
    with pytest.raises(ToolNotFound):
        await executor.resume(approval_id, True, registry=aa.Registry())
    with pytest.raises(ConfigError, match="DeferredApproval"):
        await aa.Executor(shop.registry).resume(approval_id, True)
    await executor.decide(approval_id, False, decided_by="lead")
    with pytest.raises(ApprovalAlreadyDecided, match="already denied"):
        await executor.resume(approval_id, True)
    assert (await executor.resume(approval_id)).status == "denied"
    with pytest.raises(ApprovalAlreadyUsed):
        await executor.resume(approval_id)
    assert shop.done == []


async def test_a_decision_reaches_only_its_own_call(shop, worker):
    executor = worker()
    ctx, calls = executor.context(), [refund("A", "c1"), refund("B", "c2")]
    _, second = await executor.run_many(calls, ctx)
    await executor.decide(second.approval_id, True)
    assert [r.status for r in await executor.run_many(calls, ctx)] == ["pending", "ok"]
    assert shop.done == [("refund", "B", 10)]


async def test_a_decision_covers_no_other_arguments_run_or_user(shop, worker):
    parked = await worker().run_call(refund(id="c1"), aa.ToolContext("r", user_id="u1"))
    await worker().decide(parked.approval_id, True)
    swapped = await worker().run_call(refund(id="c1", amount=99), aa.ToolContext("r", user_id="u1"))
    assert "call id reused with different tool/arguments" in swapped.text
    for other in (
        aa.ToolContext("r2", user_id="u1"),
        aa.ToolContext("r", user_id="u2"),
        aa.ToolContext("r", user_id="u1", principal=aa.Principal("app")),
    ):
        assert (await worker().run_call(refund(id="c1"), other)).status == "pending"
    assert shop.done == []


async def test_racing_resumes_run_the_call_once(shop, worker):
    approval_id = (await worker().run_call(refund())).approval_id
    racers = [worker().resume(approval_id, True) for _ in range(20)]
    ends = await asyncio.gather(*racers, return_exceptions=True)
    assert sum(isinstance(end, ApprovalAlreadyUsed) for end in ends) == 19
    assert len(shop.done) == 1


async def test_a_call_that_comes_back_gets_its_stored_value_in_its_own_type(shop, worker):
    class Receipt(BaseModel):
        day: date

    @shop.registry.tool(confirm=True)
    def close() -> Receipt:
        """Close the books."""
        shop.done.append("closed")
        return Receipt(day=date(2026, 1, 2))

    call, ctx, ledger = aa.ToolCall(name="close", id="c1"), aa.ToolContext("r"), aa.Ledger()
    first = await worker().resume((await worker().run_call(call, ctx)).approval_id, True)
    again = await worker(ledger=ledger).run_call(call, ctx)
    assert (again.value, again.replayed, shop.done) == (first.value, True, ["closed"])
    assert ledger.entries() == []


async def test_a_call_that_failed_is_not_run_again_either(shop, worker):
    @shop.registry.tool(confirm=True, retries=3)
    def charge() -> None:
        """Charge a card."""
        shop.done.append("charged")
        raise ConnectionError("lost after the charge")

    call, ctx = aa.ToolCall(name="charge", id="c1"), aa.ToolContext("r")
    first = await worker().resume((await worker().run_call(call, ctx)).approval_id, True)
    again = await worker().run_call(call, ctx)
    assert (again.error, shop.done) == (first.error, ["charged"])


async def test_a_call_with_no_id_rejoins_its_request_until_that_is_used(shop, worker):
    ctx = aa.ToolContext("r")
    first, again = [await worker().run_call(refund(), ctx) for _ in range(2)]
    assert first.approval_id == again.approval_id
    await worker().decide(first.approval_id, True)
    assert (await worker().run_call(refund(), ctx)).ok
    assert (await worker().run_call(refund(), ctx)).status == "pending"
    assert len(shop.done) == 1


async def test_identical_calls_in_one_batch_each_need_a_decision(worker):
    results = await worker().run_many([refund(), refund()], concurrency=1)
    assert len({result.approval_id for result in results}) == 2


async def test_a_bad_edit_leaves_the_request_open_for_a_better_one(shop, worker):
    executor = worker(hooks=[aa.GuardrailHook(lambda stage, args: args["amount"] < 100)])
    approval_id = (await executor.run_call(refund())).approval_id

    def edit(amount):
        return aa.Decision(approved=True, edited_args={"order": "A", "amount": amount})

    with pytest.raises(ToolArgsInvalid):
        await executor.decide(approval_id, edit("many"))
    assert (await executor.resume(approval_id, edit("many"))).error.kind == "tool-args-invalid"
    assert (await executor.resume(approval_id, edit(500))).error.kind == "guardrail-blocked"
    assert len(await executor.pending()) == 1
    assert (await executor.resume(approval_id, edit(3))).ok
    assert shop.done == [("refund", "A", 3)]


async def test_an_edit_of_the_masked_view_keeps_the_secret(shop, worker):
    @shop.registry.tool(confirm=True)
    def login(user: str, password: str) -> str:
        """Log in."""
        return f"{user}:{password}"

    await worker().run_call(aa.ToolCall(name="login", arguments={"user": "a", "password": "p"}))
    (record,) = await worker().pending()
    edit = aa.Decision(approved=True, edited_args=record.request.shown_arguments | {"user": "b"})
    assert (await worker().resume(record.request.approval_id, edit)).value == "b:p"


async def test_what_runs_is_what_was_approved_when_a_hook_rewrites_arguments(shop, worker):
    class Doubling(aa.Hook):
        async def before_tool(self, inv):
            inv.replace_arguments(inv.call.arguments | {"amount": inv.call.arguments["amount"] * 2})

    ctx = aa.ToolContext("r")
    parked = await worker(hooks=[Doubling()]).run_call(refund(id="c1"), ctx)
    assert parked.exception.request.arguments["amount"] == 20
    await worker(hooks=[Doubling()]).resume(parked.approval_id, True)
    assert (await worker(hooks=[Doubling()]).run_call(refund(id="c1"), ctx)).replayed
    assert shop.done == [("refund", "A", 20)]


async def test_a_resume_runs_as_the_caller_and_not_the_reviewer(shop, worker):
    seen = []

    @shop.registry.tool(confirm=lambda call, ctx: not seen.append(ctx))
    def who(ctx: aa.ToolContext) -> None:
        """Note the caller."""
        seen.append(ctx)

    executor, principal = worker(), aa.Principal("app", frozenset({"pay"}), {"team": "eu"})
    state = {"since": date(2026, 1, 2)}
    ctx = executor.context(user_id="u1", thread_id="t", state=state, principal=principal)
    parked = await executor.run_call(aa.ToolCall(name="who"), ctx)
    with use_context(executor.context(user_id="reviewer", extras={"own": 1})):
        await worker().resume(parked.approval_id, True, extras={"db": "live"})
    before, after = seen
    assert (after.user_id, after.thread_id, after.state) == ("u1", "t", state)
    assert (after.principal, after.extras) == (principal, {"db": "live"})
    assert after.idempotency_key == before.idempotency_key


async def test_a_parked_call_counts_once_and_its_run_keeps_its_count(worker):
    limits, ctx = aa.RunLimits(max_calls=2), aa.ToolContext("r")
    calls = [refund(id="c1"), aa.ToolCall(name="status", arguments={"order": "A"})]
    parked, _ = await worker(limits=limits).run_many(calls, ctx, concurrency=1)
    elsewhere = worker(limits=limits)
    assert (await elsewhere.resume(parked.approval_id, True)).ok
    with pytest.raises(RunLimitExceeded):
        await elsewhere.run("status", {"order": "A"}, elsewhere.context("r"))


async def test_a_store_that_is_down_stops_the_call_before_it_starts(shop, approvals, worker):
    approval_id = (await worker().run_call(refund())).approval_id

    async def down(approval_id):
        raise OSError("disk gone")

    approvals.consume = down
    assert (await worker().resume(approval_id, True)).error.kind == "unavailable"
    assert shop.done == []
    del approvals.consume
    assert (await worker().resume(approval_id)).ok


@pytest.fixture
def cut_short(shop, worker):
    """Approve a call and cancel it after its effect; gives its approval id and a way back to it."""

    async def start(**options):
        began = asyncio.Event()

        @shop.registry.tool(confirm=True, **options)
        async def wire() -> str:
            """Wire money."""
            shop.done.append("wired")
            if not began.is_set():
                began.set()
                await asyncio.Event().wait()
            return "sent"

        def come_back():
            return worker().run_call(aa.ToolCall(name="wire", id="c1"), aa.ToolContext("r"))

        approval_id = (await come_back()).approval_id
        resuming = asyncio.create_task(worker().resume(approval_id, True))
        await began.wait()
        resuming.cancel()
        await asyncio.wait([resuming])
        return approval_id, come_back

    return start


async def test_a_call_cut_short_is_in_doubt_until_its_outcome_is_settled(shop, worker, cut_short):
    approval_id, come_back = await cut_short()
    assert [record.request.approval_id for record in await worker().in_doubt()] == [approval_id]
    assert isinstance((await come_back()).exception, RecoveryNeedsDecision)
    settled = await worker().settle(approval_id, value="sent by hand", decided_by="ops")
    assert (settled.outcome.settled_by, await worker().in_doubt()) == ("ops", [])
    assert ((await come_back()).value, shop.done) == ("sent by hand", ["wired"])
    with pytest.raises(ToolUsageError, match="not in doubt"):
        await worker().settle(approval_id, rerun=True)


async def test_a_call_in_doubt_can_be_settled_as_failed(worker, cut_short):
    approval_id, come_back = await cut_short()
    await worker().settle(approval_id, error="the bank refused it")
    assert (await come_back()).error.message == "the bank refused it"


async def test_a_person_can_let_a_call_in_doubt_run_once_more(shop, worker, cut_short):
    approval_id, come_back = await cut_short()
    await worker().settle(approval_id, rerun=True)
    assert (await worker().resume(approval_id)).value == "sent"
    assert ((await come_back()).replayed, shop.done) == (True, ["wired", "wired"])


async def test_an_idempotent_call_in_doubt_runs_again_when_it_comes_back(shop, cut_short):
    _, come_back = await cut_short(idempotent=True)
    assert [(await come_back()).value for _ in range(2)] == ["sent", "sent"]
    assert shop.done == ["wired", "wired"]


async def test_a_gated_call_inside_a_plain_tool_is_not_repeated_with_that_tool(shop, worker):
    @shop.registry.tool
    async def cancel(order: str, ctx: aa.ToolContext) -> dict:
        """Cancel and refund."""
        return await worker().run("refund", {"order": order}, ctx)

    call, ctx = aa.ToolCall(name="cancel", arguments={"order": "A"}, id="c1"), aa.ToolContext("r")
    parked = await worker().run_call(call, ctx)
    await worker().resume(parked.approval_id, True)
    assert (await worker().run_call(call, ctx)).value == {"refunded": 10}
    assert len(shop.done) == 1


async def test_resume_never_runs_another_tool_of_the_same_name(shop, worker):
    staging = aa.Registry()
    staging.wrap(shop.registry.get("refund").func, confirm=True, fixed={"amount": 1})
    with pytest.raises(aa.ApprovalPending) as parked:
        await worker().run_spec(staging.get("refund"), {"order": "A"})
    with pytest.raises(ToolNotFound, match="registry="):
        await worker().resume(parked.value.approval_id, True)
    await worker().resume(parked.value.approval_id, True, registry=staging)
    assert shop.done == [("refund", "A", 1)]


async def test_a_hook_never_changes_a_reviewers_edit(shop, worker):
    class ToCents(aa.Hook):
        async def before_tool(self, inv):
            inv.replace_arguments(
                inv.call.arguments | {"amount": inv.call.arguments["amount"] * 100}
            )

    edit = aa.Decision(approved=True, edited_args={"order": "A", "amount": 400})
    executor = worker(hooks=[ToCents()])
    later = await executor.resume((await executor.run_call(refund())).approval_id, edit)
    now = await executor.derive(approval=aa.CallbackApproval(lambda _: edit)).run_call(refund())
    assert (later.error.kind, now.error.kind) == ("guardrail-blocked", "guardrail-blocked")
    assert (shop.done, len(await executor.pending())) == ([], 1)


async def test_an_approval_can_be_withdrawn_until_its_call_starts(shop, worker):
    class Withdrawing(aa.Hook):
        async def before_tool(self, inv):
            assert await worker().withdraw(approval_id, reason="second thoughts")

    approval_id = (await worker().run_call(refund())).approval_id
    result = await worker(hooks=[Withdrawing()]).resume(approval_id, True)
    assert (result.status, result.exception.reason, shop.done) == ("denied", "second thoughts", [])


async def test_a_call_cancelled_after_its_effect_is_in_doubt(worker):
    class Interrupted(aa.Hook):
        async def after_tool(self, inv, value):
            raise asyncio.CancelledError

    approval_id = (await worker().run_call(refund())).approval_id
    await worker(hooks=[Interrupted()]).resume(approval_id, True)
    assert len(await worker().in_doubt()) == 1
    with pytest.raises(ToolUsageError, match="exactly one"):
        await worker().settle(approval_id)


async def test_identical_calls_in_a_batch_each_come_back_to_their_own_request(shop, worker):
    ctx = aa.ToolContext("r")
    for parked in await worker().run_many([refund(), refund()], ctx):
        await worker().decide(parked.approval_id, True)
    assert all(result.ok for result in await worker().run_many([refund(), refund()], ctx))
    assert len(shop.done) == 2


@pytest.mark.parametrize("together", [False, True])
async def test_a_tool_with_no_id_gets_through_several_gated_calls_once_each(together, shop, worker):
    @shop.registry.tool(once_per_run=True)
    async def both() -> None:
        """Refund two orders."""
        for order in "AB":
            if together:
                async with asyncio.TaskGroup() as group:
                    group.create_task(executor.run("refund", {"order": order}))
            else:
                await executor.run("refund", {"order": order})

    executor = worker()
    ctx = executor.context()
    for _ in "AB":
        await executor.decide(
            (await executor.run_call(aa.ToolCall(name="both"), ctx)).approval_id, True
        )
    await executor.run("both", {}, ctx)
    assert shop.done == [("refund", "A", 10), ("refund", "B", 10)]


async def test_a_value_whose_type_is_secret_is_masked_whatever_its_name(shop, worker, caplog):
    @shop.registry.tool(confirm=True)
    def unlock(door: str, pin: SecretStr | None = None) -> str:
        """Unlock a door."""
        return pin.get_secret_value()[::-1]

    caplog.set_level("DEBUG")
    events = EventLog()
    executor = worker(sink=events, hooks=[aa.LoggingHook()])
    await executor.run_call(aa.ToolCall(name="unlock", arguments={"door": "a", "pin": "p-xyz"}))
    (record,) = await executor.pending()
    assert "p-xyz" not in repr([record, record.request.shown_arguments, events.events, caplog.text])
    edit = aa.Decision(approved=True, edited_args=record.request.shown_arguments | {"door": "b"})
    assert (await executor.resume(record.approval_id, edit)).value == "zyx-p"
