"""Approvals, limits, guards, policies and the audit log."""

import csv
import sys
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.approval import SQLAlchemyApprovalStore, accept, approval_context, propose_rules
from agent_adapter.audit import audit, export, verify
from agent_adapter.errors import ApprovalAlreadyUsed, BudgetExceeded, RunLimitExceeded
from agent_adapter.hooks import CallableGuard, PIIGuard
from agent_adapter.hooks.builtin.budgets import SQLiteBudgetStore
from agent_adapter.policy import load_policy

REVIEWER = '''
import sys
import agent_adapter as aa

@aa.tool(confirm=True)
def waive_fee(ride: str) -> str:
    """Waive the fee of a ride."""
    return f"waived {ride} elsewhere"

executor = aa.Executor(approval=aa.DeferredApproval.sqlite("approvals.db"))
print(executor.resume_sync(sys.argv[1], True, decided_by="mia").value)
'''


def call(tool, **arguments):
    return aa.ToolCall(name=tool, arguments=arguments)


def priced(registry, **options):
    """An executor, and its model whose every reply costs 30 cents."""
    table = {"version": "1", "models": {"guide": {"provider": "shop", "input": 1.0, "output": 2.0}}}
    usage = {"input_tokens": 100_000, "output_tokens": 100_000}
    model = aa.CallableModel(
        lambda _: {"text": "Hi", "usage": usage}, provider="shop", model="guide"
    )
    return aa.Executor(registry, ledger=aa.Ledger(prices=aa.Prices.load(table)), **options), model


async def replies_until_stopped(executor, model, ctx, question):
    for count in range(10):
        try:
            await executor.model(model, ctx=ctx).generate(aa.LLMRequest(messages=question))
        except BudgetExceeded:
            return count
    return None


def test_a_person_is_asked_before_a_side_effect(registry, ran):
    port = aa.CallbackApproval(lambda request: request.arguments["ride"] == "r1")
    executor = aa.Executor(registry, approval=port)
    assert executor.run_sync("waive_fee", {"ride": "r1"}) == "waived r1"
    with pytest.raises(aa.ApprovalDenied):
        executor.run_sync("waive_fee", {"ride": "r2"})
    assert ran == [("waive_fee", "r1")]


def test_a_parked_call_is_resumed_once_by_another_process(registry, ran, run):
    executor = aa.Executor(registry, approval=aa.DeferredApproval.sqlite("approvals.db"))
    with pytest.raises(aa.ApprovalPending) as parked:
        executor.run_sync("waive_fee", {"ride": "r1"})
    approval_id = parked.value.approval_id
    assert run(sys.executable, "-c", REVIEWER, approval_id) == "waived r1 elsewhere\n"
    with pytest.raises(ApprovalAlreadyUsed):
        executor.resume_sync(approval_id, True, decided_by="mia")
    assert ran == []


async def test_hosts_share_approvals_through_a_database(registry, ran):
    stores = [SQLAlchemyApprovalStore("sqlite+aiosqlite:///shared.db") for _ in range(2)]
    here, there = (aa.Executor(registry, approval=aa.DeferredApproval(store)) for store in stores)
    try:
        parked = await here.run_call(call("waive_fee", ride="r1"))
        assert (await there.resume(parked.approval_id, True)).value == "waived r1"
        with pytest.raises(ApprovalAlreadyUsed):
            await here.resume(parked.approval_id, True)
    finally:
        for store in stores:
            await store.aclose()
    assert ran == [("waive_fee", "r1")]


async def test_past_decisions_give_advice_and_change_nothing_until_accepted(registry):
    store = aa.MemoryApprovalStore()
    executor = aa.Executor(registry, approval=aa.DeferredApproval(store))
    for reviewer in ["mia", "tom", "mia", "tom", "mia"]:
        parked = await executor.run_call(call("waive_fee", ride="r1"))
        await executor.resume(parked.approval_id, True, decided_by=reviewer)
    (rule,) = propose_rules(await store.list(), min_count=5)
    assert "waive_fee" in rule.describe()

    assert (await executor.run_call(call("waive_fee", ride="r1"))).status == "pending"
    (waiting,) = await executor.pending()
    assert approval_context(waiting.request, await store.list()).approved == 5
    exec(accept(rule, accepted_by="mia").code, committed := {})
    relaxed = registry.get("waive_fee").func
    registry.remove("waive_fee")
    registry.wrap(relaxed, confirm=committed["confirm"])
    results = await executor.run_many([call("waive_fee", ride=ride) for ride in ("r1", "r2")])
    assert [result.status for result in results] == ["ok", "pending"]


async def test_a_run_stops_at_its_spend_and_at_its_count_of_calls(registry, question):
    executor, model = priced(registry, hooks=[aa.BudgetHook(0.5)], limits=aa.RunLimits(max_calls=1))
    assert await replies_until_stopped(executor, model, executor.context(), question) == 2
    ctx = executor.context()
    await executor.run("free_bikes", {"dock": "pier"}, ctx)
    with pytest.raises(RunLimitExceeded):
        await executor.run("free_bikes", {"dock": "park"}, ctx)


async def test_users_and_their_team_have_daily_caps_across_workers(registry, question):
    async def on_a_new_worker(user):
        store = SQLiteBudgetStore("budgets.db")
        hooks = [
            aa.BudgetHook(0.5, scope="user", per="day", store=store),
            aa.BudgetHook(0.8, scope="team", per="day", scope_key=lambda _: "desk", store=store),
        ]
        executor, model = priced(registry, hooks=hooks)
        ctx = executor.context(user_id=user)
        return await replies_until_stopped(executor, model, ctx, question)

    assert [await on_a_new_worker(user) for user in ("mia", "mia", "tom", "eve")] == [2, 0, 1, 0]


def test_guards_block_redact_and_moderate(registry, ran):
    guards = [
        PIIGuard(kinds=["secret", "card"], on="args"),
        PIIGuard(on=("result", "llm_response"), action="redact"),
        CallableGuard(
            lambda _, text: "casino" not in str(text) or "no", on=("args", "llm_request")
        ),
    ]
    executor = aa.Executor(registry, hooks=guards)
    for dock in ("4111 1111 1111 1111", "casino"):
        assert not executor.run_call_sync(call("free_bikes", dock=dock)).ok
    assert ran == []
    answer = executor.run_sync("free_bikes", {"dock": "mia@example.com"})
    assert answer.startswith("15 at") and "mia@" not in answer


def test_one_policy_allows_asks_and_denies(executor):
    rule = {"tools": "free_*", "allow": True, "confirm": "dock == 'depot'"}
    policy = load_policy({"default": "deny", "rules": [rule]})
    ruled = policy.apply(executor.derive(approval=aa.DeferredApproval(aa.MemoryApprovalStore())))
    calls = [call("free_bikes", dock="pier"), call("free_bikes", dock="depot")]
    results = ruled.run_many_sync([*calls, call("waive_fee", ride="r1")])
    assert [result.status for result in results] == ["ok", "pending", "denied"]
    assert "denied" in str(policy.explain("waive_fee"))


def test_the_audit_log_has_a_denial_and_shows_an_edit(executor):
    key = "a key that only this test has"
    log = audit(executor, folder="audit", key=key)
    with pytest.raises(aa.ApprovalDenied):
        executor.run_sync("waive_fee", {"ride": "private-ride"})
    log.stop()
    table = export("audit", format="csv", key=key)
    assert "waive_fee" in {row["tool"] for row in csv.DictReader(table.splitlines())}
    assert "private-ride" not in table and verify("audit", key).ok

    (segment,) = Path("audit").rglob("*.jsonl")
    segment.chmod(0o600)
    segment.write_text(segment.read_text().replace("waive_fee", "free_bike"))
    assert not (report := verify("audit", key)).ok
    assert segment.name in report.summary()
