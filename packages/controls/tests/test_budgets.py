import asyncio
from contextlib import closing
from datetime import datetime

import pytest

import agent_adapter as aa
from agent_adapter.errors import (
    BudgetExceeded,
    ConfigError,
    ModelOutputInvalid,
    ModelRateLimited,
    ModelTimeout,
    ToolUsageError,
)
from agent_adapter.hooks.builtin.budgets import MemoryBudgetStore, SQLiteBudgetStore
from agent_adapter.tracing import EventLog

PRICES = aa.Prices.load(
    {"models": {"house": {"input": 1.0, "output": 4.0}}, "tools": {"*_paid": {"per_call": 0.25}}}
)
ASK = aa.LLMRequest(messages=(aa.Message(role="user", content="Hello"),))
USAGE = aa.Usage(input_tokens=100_000, output_tokens=50_000)  # 0.30 at the house's prices
OVER = "budget-exceeded"
registry = aa.Registry()


@registry.tool
async def search_paid() -> str:
    """Search."""
    await asyncio.sleep(0)
    return "found"


@registry.tool(confirm=True)
async def order_paid(count: int = 1) -> int:
    """Order."""
    return count


@registry.tool
async def geocode(ctx: aa.ToolContext, other_runs: int = 0) -> None:
    """Use a paid service."""
    ctx.ledger.record(
        aa.LedgerEntry(run_id=ctx.run_id, call_id=ctx.call_id, kind="api", cost_usd=0.4)
    )
    for n in range(other_runs):
        ctx.ledger.record(aa.LedgerEntry(run_id=str(n), call_id="c", kind="tool"))


def budget(max_usd, **options):
    return aa.BudgetHook(max_usd, **{"prices": PRICES, **options})


def executor_with(*hooks, **options):
    return aa.Executor(registry, hooks=hooks, **options)


async def outcome(executor, ctx=None, name="search_paid", **arguments):
    result = await executor.run_call(aa.ToolCall(name=name, arguments=arguments), ctx)
    return result.error.kind if result.error else "ok"


def model(name="house", usage=USAGE, fails=None):
    async def reply(request):
        if fails:
            raise fails
        message = aa.Message(role="assistant", content="Hi")
        return aa.LLMResponse(provider="local", model=name, text="Hi", usage=usage, message=message)

    return aa.CallableModel(reply, provider="local", model=name)


@pytest.mark.parametrize("has_ledger", [True, False])
async def test_a_run_stops_once_its_models_have_spent_the_cap(has_ledger):
    events = EventLog()
    if has_ledger:
        executor = executor_with(aa.BudgetHook(0.5), ledger=aa.Ledger(prices=PRICES), sink=events)
    else:
        executor = executor_with(budget(0.5), sink=events)
    ctx = executor.context()
    llm = executor.model(model(), ctx=ctx)
    await llm.generate(ASK)
    await llm.generate(ASK)
    with pytest.raises(BudgetExceeded, match=r"\$0\.6 is spent"):
        await llm.generate(ASK)
    assert [await outcome(executor, ctx), await outcome(executor)] == [OVER, "ok"]
    facts = {"budget": "budget", "scope": "run", "spent_usd": 0.6, "max_usd": 0.5, "action": "stop"}
    assert [event.data for event in events.of_type("budget.exceeded")] == [facts] * 2


async def test_the_default_prices_count_a_public_model():
    hook = aa.BudgetHook(5, scope="global")
    await executor_with(hook).model(model("gpt-5.4")).generate(ASK)
    assert await hook.spent(aa.ToolContext()) == 1.0


async def test_users_and_their_team_share_daily_budgets_across_workers(tmp_path):
    def worker(store):
        return executor_with(
            budget(0.5, scope="user", per="day", store=store, clock=lambda: 0),
            budget(0.75, scope="team", per="day", store=store, clock=lambda: 0, scope_key=team),
        )

    def team(ctx):
        return "support"

    path = tmp_path / "budgets.db"
    with closing(SQLiteBudgetStore(path)) as one, closing(SQLiteBudgetStore(path)) as two:
        calls = zip([one, two] * 3, ["ann", "ann", "ann", "bob", "bob", "cy"], strict=True)
        seen = [await outcome(worker(store), aa.ToolContext(user_id=who)) for store, who in calls]
    assert seen == ["ok", "ok", OVER, "ok", OVER, OVER]


@pytest.mark.parametrize(
    ("scope", "same", "other"),
    [
        ("run", {"thread_id": "x"}, {"user_id": "x"}),
        ("run", {}, {"run_id": "x"}),
        ("thread", {"run_id": "x"}, {"thread_id": "x"}),
        ("thread", {}, {"user_id": "x"}),
        ("user", {"run_id": "x", "thread_id": "x"}, {"user_id": "x"}),
        ("user", {}, {"principal": aa.Principal("x")}),
        ("principal", {"user_id": "x"}, {"principal": aa.Principal("x")}),
    ],
)
async def test_a_scope_decides_who_shares_an_account(scope, same, other):
    executor = executor_with(budget(0.25, scope=scope))
    ids = {"run_id": "r", "thread_id": "t", "user_id": "u", "principal": aa.Principal("p")}
    seen = [await outcome(executor, aa.ToolContext(**ids | change)) for change in ({}, same, other)]
    assert seen == ["ok", OVER, "ok"]


@pytest.mark.parametrize(
    ("per", "first", "last", "following"),
    [
        ("day", "2027-03-01T00:00:00", "2027-03-01T23:59:59", "2027-03-02T00:00:00"),
        ("month", "2027-12-01T00:00:00", "2027-12-31T23:59:59", "2028-01-01T00:00:00"),
    ],
)
@pytest.mark.parametrize("scope", ["global", "run"])
async def test_a_new_utc_period_starts_from_zero(scope, per, first, last, following):
    now = [0.0]
    hook = budget(0.25, scope=scope, per=per, clock=lambda: now[0])
    executor, seen = executor_with(hook, ledger=aa.Ledger(prices=PRICES)), []
    for moment in (first, last, following):
        now[0] = datetime.fromisoformat(f"{moment}Z").timestamp()
        seen.append(await outcome(executor, aa.ToolContext(run_id="r")))
    assert seen == ["ok", OVER, "ok"]


@pytest.mark.parametrize("scope", ["thread", "user", "principal", "team"])
async def test_a_call_that_names_nobody_is_refused(scope):
    hook = budget(9, scope=scope, scope_key=(lambda ctx: None) if scope == "team" else None)
    with pytest.raises(ToolUsageError, match=f"counts per {scope}"):
        await executor_with(hook).run("search_paid")


async def test_concurrent_calls_never_pass_the_cap():
    ledger = aa.Ledger(prices=PRICES)
    executor = executor_with(aa.BudgetHook(1, estimate_usd=0.25), ledger=ledger)
    ctx = executor.context()
    seen = await asyncio.gather(*(outcome(executor, ctx) for _ in range(30)))
    assert (seen.count("ok"), ledger.total_usd()) == (4, 1.0)


async def test_a_call_that_never_ran_gives_its_reservation_back():
    executor = executor_with(budget(0.25, scope="global", estimate_usd=0.25))
    assert await outcome(executor, name="order_paid") == "approval-denied"
    assert await outcome(executor, name="absent") == "tool-not-found"
    assert [await outcome(executor), await outcome(executor)] == ["ok", OVER]


@pytest.mark.parametrize(("count", "expected"), [(4, "ok"), (5, OVER)])
async def test_edited_arguments_replace_the_reservation(count, expected):
    hook = budget(
        1, scope="global", estimate_usd=lambda inv: inv.call.arguments.get("count", 3) / 4
    )
    edit = aa.CallbackApproval(lambda _: aa.Decision(approved=True, edited_args={"count": count}))
    executor = executor_with(hook, approval=edit)
    assert await outcome(executor, name="order_paid", count=3) == expected
    assert await outcome(executor) == "ok"


async def test_a_service_that_a_tool_recorded_counts_even_if_the_ledger_forgot_it():
    hook = budget(9, scope="user")
    executor = executor_with(hook, ledger=aa.Ledger(max_runs=2))
    ctx = executor.context(user_id="ann")
    await executor.run("geocode", {"other_runs": 5}, ctx)
    assert await hook.spent(ctx) == 0.4


async def test_a_run_counts_what_the_host_recorded_once_and_not_other_callers():
    ledger, hook = aa.Ledger(prices=PRICES), aa.BudgetHook(1)
    for owner, cost in {"": 0.25, "user:ann": 0.25, "user:bob": 9}.items():
        ledger.record(
            aa.LedgerEntry(run_id="r", call_id="c", kind="api", owner=owner, cost_usd=cost)
        )
    executor = executor_with(hook, ledger=ledger)
    ctx = executor.context("r", user_id="ann")
    assert [await outcome(executor, ctx) for _ in range(3)] == ["ok", "ok", OVER]
    assert await hook.spent(ctx) == 1


async def test_a_run_that_a_full_store_forgot_is_refused_and_others_go_on():
    hook = budget(0.5, store=MemoryBudgetStore(max_accounts=1))
    executor = executor_with(hook, ledger=aa.Ledger(max_runs=1))
    ctx = executor.context()
    seen = [await outcome(executor, each) for each in (ctx, None) * 3]
    assert seen == ["ok", "ok", "state-forgotten", "ok", "state-forgotten", "ok"]


@pytest.mark.parametrize(("max_usd", "status"), [(0.5, "ok"), (0.25, "error")])
async def test_a_resume_in_a_fresh_executor_remembers_the_runs_spend(max_usd, status):
    approval = aa.DeferredApproval(aa.MemoryApprovalStore())
    first = executor_with(budget(1), approval=approval)
    ctx = first.context()
    await outcome(first, ctx)
    parked = await first.run_call(aa.ToolCall(name="order_paid"), ctx)
    resumed = await executor_with(budget(max_usd), approval=approval).resume(
        parked.approval_id, True
    )
    assert resumed.status == status


async def test_a_warning_budget_and_a_stopping_one_share_an_account(caplog):
    events, shared = EventLog(), {"scope": "global", "store": MemoryBudgetStore()}
    soft, hard = budget(0.25, on_exceed="warn", **shared), budget(0.75, **shared)
    executor = executor_with(soft, hard, sink=events)
    assert [await outcome(executor) for _ in range(4)] == ["ok", "ok", "ok", OVER]
    actions = [event.data["action"] for event in events.of_type("budget.exceeded")]
    assert actions == ["warn", "warn", "warn", "stop"]
    assert caplog.text.count("has no room") == 1


async def test_a_model_that_cannot_be_counted_is_reported_or_refused(caplog):
    with pytest.raises(ConfigError, match="'mystery', which has no price"):
        await executor_with(budget(1, on_unpriced="stop")).model(model("mystery")).generate(ASK)
    await executor_with(budget(1)).model(model("mystery")).generate(ASK)
    assert "could not count a call of 'mystery'" in caplog.text


@pytest.mark.parametrize(
    ("port", "charged"),
    [
        (model(), 0.3),
        (model("mystery"), 0.5),
        (model(usage=aa.Usage()), 0.5),
        (model(fails=ModelTimeout("slow")), 0.5),
        (model(fails=ModelRateLimited("busy")), 0.0),
        (model(fails=ModelOutputInvalid("bad", usage=USAGE)), 0.3),
    ],
)
@pytest.mark.parametrize("has_ledger", [True, False])
async def test_a_model_call_is_charged_its_cost_or_else_its_estimate(port, charged, has_ledger):
    hook = budget(1, scope="global", estimate_usd=0.5)
    executor = executor_with(hook, ledger=aa.Ledger(prices=PRICES) if has_ledger else None)
    await asyncio.gather(executor.model(port).generate(ASK), return_exceptions=True)
    assert await hook.spent(aa.ToolContext()) == charged


async def test_a_blocked_reply_is_charged_and_a_cached_one_is_not():
    hook = budget(1, scope="global", estimate_usd=0.4)
    verdicts = iter([False, True, True])
    guard = aa.GuardrailHook(lambda *_: next(verdicts), on="llm_response")
    llm = executor_with(hook, guard, cache=aa.MemoryCache()).model(model(), cache_ttl=60)
    for _ in range(3):
        await asyncio.gather(llm.generate(ASK), return_exceptions=True)
    assert await hook.spent(aa.ToolContext()) == 0.6


@pytest.mark.parametrize(("waits_in", "charged"), [("model", 0.5), ("hook", 0.0)])
async def test_a_cancelled_call_is_charged_its_estimate_if_it_was_sent(waits_in, charged):
    waiting = asyncio.Event()

    async def hang(*_):
        waiting.set()
        await asyncio.Event().wait()

    hook = budget(1, scope="global", estimate_usd=0.5)
    guards = [aa.GuardrailHook(hang, on="llm_request")] if waits_in == "hook" else []
    llm = executor_with(hook, *guards).model(aa.CallableModel(hang, model="house"))
    task = asyncio.create_task(llm.generate(ASK))
    await waiting.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await hook.spent(aa.ToolContext()) == charged


async def test_a_call_cancelled_while_the_store_reserves_leaves_no_hold():
    reserved, proceed = asyncio.Event(), asyncio.Event()

    class Slow(MemoryBudgetStore):
        async def reserve(self, *args, **kwargs):
            answer = await super().reserve(*args, **kwargs)
            reserved.set()
            await proceed.wait()
            return answer

    executor = executor_with(budget(0.25, scope="global", estimate_usd=0.25, store=Slow()))
    task = asyncio.create_task(executor.run("search_paid"))
    await reserved.wait()
    task.cancel()
    proceed.set()
    await asyncio.wait([task])
    assert (task.cancelled(), await outcome(executor)) == (True, "ok")


async def test_a_broken_store_stops_calls_and_is_paid_when_it_returns(caplog):
    class Flaky(MemoryBudgetStore):
        is_down = True

        async def settle(self, *args, **kwargs):
            if self.is_down:
                raise ConnectionError("hunter2")
            return await super().settle(*args, **kwargs)

    hook = budget(0.5, scope="global", store=Flaky())
    executor = executor_with(hook)
    assert [await outcome(executor), await outcome(executor)] == ["ok", "unavailable"]
    hook.store.is_down = False
    assert [await outcome(executor), await outcome(executor)] == ["ok", OVER]
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("estimate", [-1, float("nan"), "1"])
async def test_a_bad_estimate_stops_the_call(estimate):
    with pytest.raises(ConfigError, match="estimate_usd"):
        await executor_with(budget(1, estimate_usd=lambda inv: estimate)).run("search_paid")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"max_usd": float("nan")}, "max_usd"),
        ({"scope": "org"}, "'team'"),
        ({"scope": "team"}, "scope_key"),
        ({"per": "week"}, "'month'"),
        ({"on_exceed": "ignore"}, "'warn'"),
        ({"store": "budgets.db"}, "SQLiteBudgetStore"),
        ({"hold_s": 0}, "hold_s"),
    ],
)
def test_a_bad_setting_says_how_to_fix_it(settings, said):
    with pytest.raises(ConfigError, match=said):
        aa.BudgetHook(**{"max_usd": 1, **settings})
