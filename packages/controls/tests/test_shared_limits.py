"""Budgets, rates and loop checks under concurrent calls, and over workers on one state store."""

import asyncio
import time

import pytest

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.errors import BudgetExceeded
from agent_adapter.hooks import CircuitBreakerHook, Rate, StuckLoopHook
from agent_adapter.hooks.builtin.budgets import Hold, MemoryBudgetStore, StateBudgetStore
from agent_adapter.integrations.base import ModelMeter
from agent_adapter.runtime import new_run_id
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Reply, ScriptedModel

PRICES = aa.Prices.load(
    {"models": {"large": {"input": 1.0, "output": 80.0}}, "tools": {"*_paid": {"per_call": 0.25}}}
)
DAY = 86400
registry = aa.Registry()
registry.wrap(lambda: "found", name="search_paid", description="Search.")
registry.wrap(lambda: "same", name="look", description="Look.")


@registry.tool
async def broken() -> None:
    """Fail."""
    raise ConnectionError


@registry.tool
async def geocode(ctx: aa.ToolContext) -> None:
    """Use a paid service."""
    await asyncio.sleep(0.001)
    entry = aa.LedgerEntry(run_id=ctx.run_id, call_id=ctx.call_id, kind="api", cost_usd=0.25)
    ctx.ledger.record(entry)


class OwnStore:
    """A host's store, which has only the documented methods."""

    def __init__(self):
        inner = MemoryBudgetStore()
        self.settle, self.release = inner.settle, inner.release
        self.spent, self.purge, self._reserve = inner.spent, inner.purge, inner.reserve

    async def reserve(self, hold, /, **options):
        plain = Hold(key=hold.key, id=hold.id, usd=hold.usd, expires_at=hold.expires_at)
        return await self._reserve(plain, **options)


class Essays:
    """A model whose calls cost 8 cents."""

    def __init__(self):
        self.running = self.most_at_once = 0
        self.port = ScriptedModel(self.reply, model="large")

    async def reply(self, request):
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        await asyncio.sleep(0.001)
        self.running -= 1
        return Reply("An essay.", usage=aa.Usage(output_tokens=1000))


def ask(**options):
    return aa.LLMRequest(messages=[aa.Message(role="user", content="Write.")], **options)


def budget(max_usd, **options):
    return aa.BudgetHook(max_usd, **{"scope": "global", "prices": PRICES, **options})


async def on_new_worker(hook, state, name, run_id="r"):
    executor = aa.Executor(registry, hooks=[hook], state=state)
    result = await executor.run_call(aa.ToolCall(name=name), executor.context(run_id))
    return result.error.kind if result.error else "ok"


@pytest.mark.parametrize("make_store", [lambda: None, OwnStore])
@pytest.mark.parametrize("limit", [1000, 4000, None])
async def test_concurrent_model_calls_spend_what_they_would_one_at_a_time(limit, make_store):
    essays = Essays()
    model = aa.Executor(hooks=[budget(1, store=make_store())]).model(essays.port)
    calls = (model.generate(ask(max_output_tokens=limit)) for _ in range(60))
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert sum(isinstance(outcome, BudgetExceeded) for outcome in outcomes) == 47
    assert len(essays.port.requests) == 13


async def test_a_budget_with_room_lets_calls_run_together():
    essays = Essays()
    model = aa.Executor(hooks=[budget(1000)]).model(essays.port)
    await asyncio.gather(*(model.generate(ask()) for _ in range(20)))
    assert essays.most_at_once == 20


async def test_calls_wait_for_estimates_that_turn_out_too_high():
    essays = Essays()
    model = aa.Executor(hooks=[budget(1, estimate_usd=0.6)]).model(essays.port)
    await asyncio.gather(*(model.generate(ask()) for _ in range(5)))
    assert (len(essays.port.requests), essays.most_at_once) == (5, 1)


@pytest.mark.parametrize("name", ["search_paid", "geocode"])
async def test_concurrent_tool_calls_need_no_estimate(name):
    ledger = aa.Ledger(prices=PRICES)
    executor = aa.Executor(registry, hooks=[budget(1)], ledger=ledger)
    await asyncio.gather(*(executor.run_call(aa.ToolCall(name=name)) for _ in range(30)))
    assert ledger.total_usd() == 1


@pytest.mark.parametrize("make_store", [lambda: None, OwnStore])
async def test_calls_inside_calls_never_wait_for_each_other(make_store):
    tools, both_started = aa.Registry(), asyncio.Barrier(2)
    executor = aa.Executor(tools, hooks=[budget(1, estimate_usd=0.5, store=make_store())])

    @tools.tool
    async def write() -> str:
        """Ask a model."""
        await both_started.wait()
        return (await executor.model(Essays().port).generate(ask())).text

    async with asyncio.timeout(20):
        results = await asyncio.gather(
            *(executor.run_call(aa.ToolCall(name="write")) for _ in "ab")
        )
    assert "budget-exceeded" in [result.error and result.error.kind for result in results]


@pytest.mark.parametrize("make_store", [lambda: None, OwnStore])
async def test_a_model_inside_a_model_does_not_wait_for_it(make_store):
    executor = aa.Executor(hooks=[budget(1, store=make_store())])

    async def relay(request):
        return (await executor.model(Essays().port).generate(ask())).text

    async with asyncio.timeout(20):
        reply = await executor.model(aa.CallableModel(relay, model="large")).generate(ask())
    assert reply.text == "An essay."


async def test_a_dead_workers_hold_stops_blocking_and_counts_as_spent(caplog):
    now = [time.time()]
    state = MemoryStateStore(clock=lambda: now[0])
    store, key = StateBudgetStore(state), '["budget","global",""]'
    dead = Hold(key=key, id="dead", usd=0.75, expires_at=now[0] + 900)
    await store.reserve(dead, max_usd=1, now=now[0])
    now[0] += 900
    seen = [await on_new_worker(budget(1, store=store), state, "search_paid") for _ in range(2)]
    assert (seen, await store.spent(key)) == (["ok", "budget-exceeded"], 1)
    assert "counts $0.75 as spent" in caplog.text
    assert await store.settle(dead, 0.25, now=now[0]) == 0.5


@pytest.mark.parametrize(
    ("options", "run_id", "days"),
    [({"per": "day"}, "r", 9), ({"scope": "run"}, new_run_id(), 99), ({"scope": "run"}, "r", None)],
    ids=["period", "minted run", "named run"],
)
async def test_an_account_expires_only_when_nothing_can_use_it(options, run_id, days):
    now = [time.time()]
    store = StateBudgetStore(MemoryStateStore(clock=lambda: now[0]))
    await on_new_worker(
        budget(1, store=store, **options), MemoryStateStore(), "search_paid", run_id
    )
    now[0] += ((days or 999) - 3) * DAY
    assert len((await store.state.find("budget")).records) == 1
    now[0] += 3 * DAY
    assert len((await store.state.find("budget")).records) == (days is None)


@pytest.mark.parametrize(
    ("make_hook", "name", "expected"),
    [
        (lambda: budget(0.5), "search_paid", ["ok", "ok", "budget-exceeded"]),
        (lambda: CircuitBreakerHook(2), "broken", ["tool-failed", "tool-failed", "circuit-open"]),
        (
            lambda: StuckLoopHook(warn_after=2, stop_after=4),
            "look",
            ["ok", "ok", "repeated-call", "repeated-call", "run-limit-exceeded"],
        ),
    ],
)
async def test_workers_on_one_store_act_as_one(make_hook, name, expected, tmp_path):
    seen = [await on_new_worker(make_hook(), tmp_path / "state.db", name) for _ in expected]
    assert seen == expected


async def test_workers_on_one_store_share_a_rate():
    state, waits = MemoryStateStore(clock=lambda: 5.0), []

    async def sleep(seconds):
        waits.append(seconds)

    for _ in range(4):
        await on_new_worker(aa.RateLimitHook({"tool": Rate(2, 10)}, sleep=sleep), state, "look")
    assert waits == [5, 10]


class Counting(MemoryStateStore):
    commits = 0

    async def commit(self, writes, /):
        await asyncio.sleep(0)
        self.commits += 1
        return await super().commit(writes)


def ordering(state, *hooks):
    tools, seen = aa.Registry(), []
    tools.wrap(lambda: seen.append(state.commits), name="a_paid", description="A.", confirm=True)
    approval = aa.DeferredApproval(StateApprovalStore(state))
    options = {"approval": approval, "limits": aa.RunLimits(max_calls=9), "state": state}
    return aa.Executor(tools, hooks=hooks, **options), seen


async def test_an_approved_counted_and_budgeted_call_makes_one_commit_before_and_one_after():
    state, hard = Counting(), budget(0.25)
    executor, seen = ordering(state, budget(0.1, on_exceed="warn"), hard, budget(9, scope="run"))
    ctx = executor.context()
    parked = await executor.run_call(aa.ToolCall(name="a_paid"), ctx)
    await executor.approval.store.decide(parked.approval_id, aa.Decision(approved=True))
    state.commits = 0
    assert (await executor.resume(parked.approval_id)).ok
    assert (seen, state.commits, await hard.spent(ctx)) == ([1], 2, 0.25)
    refused = await executor.run_call(aa.ToolCall(name="a_paid"), ctx)
    assert (refused.error.kind, refused.approval_id) == ("budget-exceeded", "")


async def test_a_budget_that_ran_out_meanwhile_leaves_the_approval_unused():
    state = Counting()
    executor, seen = ordering(state, budget(0.25))
    parked = [await executor.run_call(aa.ToolCall(name="a_paid")) for _ in range(2)]
    results = await asyncio.gather(*(executor.resume(p.approval_id, True) for p in parked))
    records = [await executor.approval.store.get(p.approval_id) for p in parked]
    assert len(seen) == 1
    assert [record.consumed for record in records] == [result.ok for result in results]


@pytest.mark.parametrize("run_id", ["one run", None])
@pytest.mark.parametrize(("estimate", "allowed"), [(None, 8), (1.0, 5)])
async def test_concurrent_calls_in_the_executors_store_wait_their_turn(estimate, allowed, run_id):
    executor = aa.Executor(registry, hooks=[budget(2, estimate_usd=estimate)], state=Counting())
    call = aa.ToolCall(name="search_paid")
    calls = (executor.run_call(call, run_id and executor.context(run_id)) for _ in range(40))
    kinds = [result.error and result.error.kind for result in await asyncio.gather(*calls)]
    assert (kinds.count(None), kinds.count("budget-exceeded")) == (allowed, 40 - allowed)


async def test_a_call_that_waits_for_room_can_be_cancelled():
    tools, started, done = aa.Registry(), asyncio.Event(), asyncio.Event()

    @tools.tool(effects="write")
    async def slow() -> None:
        """Take a while."""
        started.set()
        await done.wait()

    executor = aa.Executor(tools, hooks=[budget(1, estimate_usd=1)], state=Counting())
    first = asyncio.create_task(executor.run("slow", ctx=executor.context("r")))
    await started.wait()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(executor.run("slow", ctx=executor.context("r")), 0.05)
    done.set()
    await first
    await executor.run("slow", ctx=executor.context("r"))


async def test_a_frameworks_sync_callback_on_a_loop_never_waits_for_that_loop():
    meter = ModelMeter(aa.Executor(hooks=[budget(0.5)]))
    began = time.monotonic()
    for call in [meter.start_sync("large") for _ in range(2)]:
        call.finish_sync(aa.Usage(output_tokens=1000))
    assert time.monotonic() - began < 20


async def test_commits_on_a_busy_account_grow_in_line_with_the_calls():
    state = Counting()
    executor = aa.Executor(registry, hooks=[budget(1000)], state=state)
    await asyncio.gather(*(executor.run("search_paid") for _ in range(200)))
    assert state.commits < 10 * 200


async def test_a_call_that_another_worker_records_is_charged_once():
    state, hooks = MemoryStateStore(), [budget(1), budget(1)]
    one, two = (aa.Executor(registry, hooks=[hook], state=state) for hook in hooks)
    admission = await one.admit(aa.ToolCall(name="search_paid"), one.context())
    await two.record(type(admission).model_validate_json(admission.model_dump_json()), "found")
    assert await hooks[1].spent(two.context()) == 0.25
    assert await hooks[1].store.hold_ids('["budget","global",""]') == []
