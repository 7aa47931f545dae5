"""Who decides: quorums, edits, and the secrets inside edits."""

import asyncio
import time

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.approval import Approvers
from agent_adapter.errors import (
    ApprovalAlreadyDecided,
    ApprovalDenied,
    ApprovalForbidden,
    ConfigError,
    GuardrailBlocked,
    ToolArgsInvalid,
    ToolDefinitionError,
)
from agent_adapter.tracing import EventLog

TWO_FROM_FINANCE = {"groups": ["finance"], "count": 2}
ANN, BOB, CY, RAY = (
    aa.Principal(name, claims={"groups": ["finance"]}) for name in ("ann", "bob", "cy", "ray")
)
OUTSIDER = aa.Principal("olga", claims={"groups": ["support"]})


def paying(done, **options):
    registry = aa.Registry()

    @registry.tool(**options)
    def pay(amount: int, token: str = "s3cret") -> str:
        """Pay."""
        done.append((amount, token))
        return "paid"

    return registry


async def park(executor, amount=500):
    call = aa.ToolCall(name="pay", arguments={"amount": amount})
    return (await executor.run_call(call, executor.context(user_id="ray"))).approval_id


def edit(amount, **more):
    return aa.Decision(approved=True, edited_args={"amount": amount, "token": "***"}, **more)


class Tiers(aa.Hook):
    def before_tool(self, inv):
        if (amount := inv.arguments["amount"]) > 9000:
            raise GuardrailBlocked("far too much")
        if amount > 1000:
            inv.require_approval("a large sum", approvers=TWO_FROM_FINANCE)


async def test_a_quorum_counts_each_person_once_on_any_worker(link):
    done, log = [], EventLog()
    registry = paying(done, approvers=TWO_FROM_FINANCE)
    first, second = (aa.Executor(registry, state=link(), sink=log) for _ in range(2))
    waiting = await park(first)
    for refused in (RAY, aa.Principal("Ray", claims={"groups": "finance"}), OUTSIDER, "ann", ""):
        with pytest.raises(ApprovalForbidden, match="2 people from the group finance"):
            await second.decide(waiting, True, decided_by=refused)
    for again in (ANN, aa.Principal("ANN", claims={"groups": "finance"})):
        assert (await first.resume(waiting, True, decided_by=again)).status == "pending"
    ((vote,),) = [record.votes for record in await second.pending()]
    assert (vote.decided_by, done) == ("ann", [])
    assert (await second.resume(waiting, True, decided_by=BOB)).ok
    assert (await second.resume(waiting, True, decided_by=ANN, replay=True)).replayed
    assert done == [(500, "s3cret")]
    assert [e.data["decided_by"] for e in log.of_type("approval.stored")] == ["ann", "bob"]
    assert log.of_type("approval.decided")[0].data["approvers"] == ["ann", "bob"]


async def test_votes_that_race_are_all_counted_and_run_the_call_once(link):
    done = []
    registry = paying(done, approvers={"groups": "finance", "count": 3})
    workers = [aa.Executor(registry, state=link()) for _ in range(3)]
    waiting = await park(workers[0])
    results = await asyncio.gather(
        *(
            w.resume(waiting, True, decided_by=by)
            for w, by in zip(workers, (ANN, BOB, CY), strict=True)
        )
    )
    assert sorted(result.status for result in results) == ["ok", "pending", "pending"]
    assert len(done) == 1


async def test_one_denial_ends_it(approvals):
    done = []
    executor = aa.Executor(
        paying(done, approvers=TWO_FROM_FINANCE), approval=aa.DeferredApproval(approvals)
    )
    await executor.decide(waiting := await park(executor), True, decided_by=ANN)
    await executor.decide(waiting, False, decided_by=BOB)
    with pytest.raises(ApprovalAlreadyDecided):
        await executor.decide(waiting, True, decided_by=CY)
    assert (await executor.resume(waiting)).status == "denied" and done == []


@pytest.mark.parametrize("how", ["decide", "resume"])
async def test_an_edit_starts_the_count_again_and_is_what_the_next_reviewer_sees(approvals, how):
    done = []
    executor = aa.Executor(
        paying(done, approvers=TWO_FROM_FINANCE), approval=aa.DeferredApproval(approvals)
    )
    waiting, answer = await park(executor), getattr(executor, how)
    await answer(waiting, True, decided_by=ANN)
    await answer(waiting, edit(400), decided_by=BOB)
    (record,) = await executor.pending()
    assert record.request.shown_arguments == {"amount": 400, "token": "***"}
    assert [vote.decided_by for vote in record.votes] == ["bob"] and done == []
    assert "s3cret" not in repr(record)
    for stale in (aa.Decision(approved=True, seen=0), edit(450, seen=0)):
        with pytest.raises(ApprovalForbidden, match="edited the call since"):
            await answer(waiting, stale, decided_by=ANN)
    result = await executor.resume(waiting, edit(400, seen=1), decided_by=ANN)
    assert done == [(400, "s3cret")] and result.edited == {"amount": 400, "token": "***"}


@pytest.mark.parametrize("how", ["decide", "resume"])
async def test_an_edit_needs_the_approvers_of_the_call_that_it_becomes(approvals, how):
    done = []
    executor = aa.Executor(
        paying(done, confirm=True), approval=aa.DeferredApproval(approvals), hooks=[Tiers()]
    )
    waiting, answer = await park(executor), getattr(executor, how)
    with pytest.raises(ApprovalForbidden):
        await answer(waiting, edit(5000), decided_by=OUTSIDER)
    await answer(waiting, edit(5000), decided_by=ANN)
    with pytest.raises(ApprovalForbidden):
        await answer(waiting, True, decided_by=OUTSIDER)
    assert done == []
    assert (await executor.resume(waiting, True, decided_by=BOB)).ok and done == [(5000, "s3cret")]


async def test_an_edit_that_a_guard_refuses_leaves_the_request_open(approvals):
    done = []
    executor = aa.Executor(
        paying(done, confirm=True), approval=aa.DeferredApproval(approvals), hooks=[Tiers()]
    )
    with pytest.raises(GuardrailBlocked):
        await executor.decide(waiting := await park(executor), edit(9999), decided_by=ANN)
    assert (await executor.resume(waiting, edit(900))).ok and done == [(900, "s3cret")]


async def test_each_rule_is_met_by_its_own_people(approvals):
    class Legal(aa.Hook):
        def before_tool(self, inv):
            inv.require_approval("legal reads these", approvers={"users": ["*@legal"]})

    done = []
    registry = paying(done, approvers={"groups": "finance"})
    executor = aa.Executor(registry, approval=aa.DeferredApproval(approvals), hooks=[Legal()])
    waiting = await park(executor)
    for who in (ANN, BOB):
        record = await executor.decide(waiting, True, decided_by=who)
    assert record.still_needs == [Approvers(users=("*@legal",))]
    assert (await executor.resume(waiting, True, decided_by="lee@legal")).ok


async def test_a_later_group_counts_only_once_the_call_has_waited(approvals, monkeypatch):
    done, now = [], time.time
    rule = {"groups": "finance", "escalate_to": "support", "escalate_after_s": 600}
    executor = aa.Executor(paying(done, approvers=rule), approval=aa.DeferredApproval(approvals))
    waiting = await park(executor)
    with pytest.raises(ApprovalForbidden):
        early = aa.Decision(approved=True, decided_at=now() + 9999)
        await executor.decide(waiting, early, decided_by=OUTSIDER)
    monkeypatch.setattr(time, "time", lambda: now() + 601)
    assert (await executor.resume(waiting, True, decided_by=OUTSIDER)).ok


async def test_a_port_that_answers_at_once_cannot_stand_in_for_a_quorum():
    done = []
    yes = aa.Decision(approved=True, decided_by="ann", groups=("finance",))
    executor = aa.Executor(
        paying(done, approvers=TWO_FROM_FINANCE), approval=aa.CallbackApproval(lambda _: yes)
    )
    with pytest.raises(ApprovalDenied, match="2 people"):
        await executor.run("pay", {"amount": 1})
    assert done == []


async def test_an_approval_from_before_a_stricter_deploy_does_not_run(approvals):
    done, port = [], aa.DeferredApproval(approvals)
    old = aa.Executor(paying(done, confirm=True), approval=port)
    await old.decide(waiting := await park(old), True, decided_by=ANN)
    new = aa.Executor(paying(done, approvers=TWO_FROM_FINANCE), approval=port)
    assert (await new.resume(waiting)).status == "denied" and done == []


@pytest.mark.parametrize(
    "rule",
    [
        {"count": 0},
        {"users": ["a", "A"], "count": 2},
        {"group": "x"},
        {"groups": [3]},
        ["finance"],
        {"escalate_to": "x"},
    ],
)
def test_approvers_that_could_not_work_are_refused_with_the_tool(rule):
    with pytest.raises(ToolDefinitionError, match="approvers"):
        paying([], approvers=rule)


async def test_a_reviewer_of_the_wrong_type_is_named(shop, approvals):
    executor = aa.Executor(shop.registry, approval=aa.DeferredApproval(approvals))
    with pytest.raises(ConfigError, match="decided_by"):
        await executor.decide("x", True, decided_by={"id": "ann"})


class Account(BaseModel):
    name: str
    role: str = "user"
    password: str


def account(name, role="user", password="***"):
    return {"name": name, "role": role, "password": password}


@pytest.mark.parametrize(
    ("edited", "passwords"),
    [
        ([account("bob")], ["bob-pass"]),
        ([account("bob"), account("ann")], ["bob-pass", "ann-pass"]),
        ([account("ann"), account("robert")], ["ann-pass", "bob-pass"]),
        ([account("ann", "admin"), account("bob", "guest")], ["ann-pass", "bob-pass"]),
        ([account("cy", password="new"), account("ann")], ["new", "ann-pass"]),
        ([account("bob", "admin"), account("ann", "admin")], None),
        ([account("bob", "admin")], None),
        ([account("ann"), account("bob"), account("cy")], None),
        ([account("cy"), account("di")], None),
    ],
)
async def test_a_mask_in_an_edited_list_gets_its_own_secret_or_is_refused(
    approvals, edited, passwords
):
    registry, made = aa.Registry(), []

    @registry.tool(confirm=True)
    def create(accounts: list[Account]) -> None:
        """Create accounts."""
        made.extend(account.password for account in accounts)

    executor = aa.Executor(registry, approval=aa.DeferredApproval(approvals))
    given = [account(name, password=f"{name}-pass") for name in ("ann", "bob")]
    parked = await executor.run_call(aa.ToolCall(name="create", arguments={"accounts": given}))
    decision = aa.Decision(approved=True, edited_args={"accounts": edited})
    if passwords is None:
        with pytest.raises(ToolArgsInvalid, match="which secret"):
            await approvals.decide(parked.approval_id, decision)
    await executor.resume(parked.approval_id, decision)
    assert made == (passwords or []) and len(await executor.pending()) == (passwords is None)


def test_items_that_look_alike_keep_their_secrets_only_while_the_list_is_untouched():
    given = {"keys": [{"token": "a"}, {"token": "b"}], "note": ""}
    request = aa.ApprovalRequest(
        approval_id="a", run_id="r", call_id="c", tool="t", arguments=given
    )
    assert request.unmasked(request.shown_arguments | {"note": "***"}) == given | {"note": "***"}
    with pytest.raises(ToolArgsInvalid):
        request.unmasked({"keys": [{"token": "***"}]})
