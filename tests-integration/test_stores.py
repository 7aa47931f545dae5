"""Shared stores under separate processes, forks, restarts and outages, on real servers."""

import asyncio
import json
import subprocess
import sys
import time
import uuid
from contextlib import AsyncExitStack, ExitStack, aclosing, contextmanager

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.approval import SQLAlchemyApprovalStore
from agent_adapter.errors import ApprovalAlreadyUsed, BudgetExceeded, StoreUnavailable
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.flow import Call
from agent_adapter.hooks import Rate
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.stores.redis import RedisRateLimitStore
from agent_adapter.testing import services

WORKERS = 3
ROUNDS = 8
# It forks while its client is connected. Then each process does the job for every name, in step.
RACERS = """
import asyncio, json, multiprocessing, sys, time
import agent_adapter as aa
from agent_adapter.errors import ApprovalAlreadyUsed
from agent_adapter.exec.checkpoints import StoredRun
from agent_adapter.hooks.builtin.budgets import Hold

url, kind, workers, *names = sys.argv[1:]
store, effects = aa.open_store(url, kind), []

@aa.tool(confirm=True)
async def refund(order: str) -> str:
    "Refund an order."
    effects.append(order)
    return "refunded"

async def approvals(name):
    effects.clear()
    try:
        await aa.Executor(approval=aa.DeferredApproval(store)).resume(name)
    except ApprovalAlreadyUsed:
        pass
    return len(effects)

async def checkpoints(name):
    now = time.time()
    run = StoredRun(run_id=name, name="flow")
    return int(await store.claim(run, lease_until=now + 60, expired_by=now))

async def budgets(name):
    now = time.time()
    holds = [Hold(key=name, id=str(n) + multiprocessing.current_process().name, usd=0.2,
                  expires_at=now + 60) for n in range(4)]
    answers = await asyncio.gather(*(store.reserve(h, max_usd=1.0, now=now) for h in holds))
    return sum(answer.granted for answer in answers)

def connect():
    return store.spent("") if kind == "budgets" else store.list(run_id="")

def race():
    async def rounds():
        await connect()
        for number, name in enumerate(names):
            start.wait(60)
            won = await globals()[kind](name)
            with wins.get_lock():
                wins[number] += won
    asyncio.run(rounds())

fork = multiprocessing.get_context("fork")
start, wins = fork.Barrier(int(workers)), fork.Array("i", len(names))
with asyncio.Runner() as parent:
    parent.run(connect())
    children = [fork.Process(target=race) for _ in range(int(workers))]
    for child in children:
        child.start()
    for child in children:
        child.join()
    parent.run(connect())
print(json.dumps(list(wins)))
sys.exit(any(child.exitcode for child in children))
"""
on_both = pytest.mark.parametrize("name", ["redis", "postgres"])
on_all = pytest.mark.parametrize("name", ["redis", "postgres", "dynamodb"])


class Order(BaseModel):
    id: str = "A1"


@pytest.fixture(scope="module")
def servers():
    started = {}
    with ExitStack() as stack:

        def server(name):
            if name not in started:
                started[name] = stack.enter_context(getattr(services, f"{name}_server")())
            return started[name]

        yield server


@pytest.fixture
def server(servers, name):
    return servers(name)


@pytest.fixture
async def url(server, name, monkeypatch):
    if name != "dynamodb":
        return server.url
    for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, "test")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    url = f"dynamodb://approvals?region=us-east-1&endpoint_url={server.url}"
    server.start()
    async with aclosing(aa.open_store(url, "approvals")) as store:
        await store.create_table()
    return url


@pytest.fixture
async def opened(url):
    async with AsyncExitStack() as stack:

        def opened(kind):
            store = RedisRateLimitStore(url) if kind == "rate" else aa.open_store(url, kind)
            stack.push_async_callback(store.aclose)
            return store

        yield opened


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def registry(refunds):
    registry = aa.Registry()

    @registry.tool(confirm=True)
    async def refund(order: str) -> str:
        """Refund an order."""
        refunds.append(order)
        return "refunded"

    return registry


@contextmanager
def down(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def unique():
    return uuid.uuid4().hex


def wins(url, kind, names):
    command = [sys.executable, "-c", RACERS, url, kind, str(WORKERS), *names]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


async def approved(executor):
    with pytest.raises(aa.ApprovalPending) as parked:
        await executor.run("refund", {"order": "A1"})
    await executor.decide(parked.value.approval_id, True)
    return parked.value.approval_id


@on_all
async def test_one_of_the_processes_that_resume_an_approval_runs_it(url, opened, registry):
    store = opened("approvals")
    executor = aa.Executor(registry, approval=aa.DeferredApproval(store))
    ids = [await approved(executor) for _ in range(ROUNDS)]
    assert wins(url, "approvals", ids) == [1] * ROUNDS
    assert all([(await store.get(id)).finished for id in ids])


@on_both
async def test_one_of_the_processes_that_claim_a_run_gets_it(url, opened):
    store, names = opened("checkpoints"), [unique() for _ in range(ROUNDS)]
    for name in names:
        await store.create(StoredRun(run_id=name, name="flow", length=1), ["start"])
    assert wins(url, "checkpoints", names) == [1] * ROUNDS


@on_both
async def test_processes_that_reserve_fill_a_budget_exactly(url):
    assert wins(url, "budgets", [unique() for _ in range(ROUNDS)]) == [5] * ROUNDS


@on_both
async def test_open_stores_go_on_after_a_crash_of_the_server(server, opened, registry, refunds):
    executor = aa.Executor(registry, approval=aa.DeferredApproval(opened("approvals")))
    runs, budgets, now = opened("checkpoints"), opened("budgets"), time.time()
    used, unused = await approved(executor), await approved(executor)
    await executor.resume(used)
    run = StoredRun(run_id=unique(), name="flow", length=1)
    await runs.create(run, ["start"])
    await runs.claim(run, lease_until=now + 600)
    hold = Hold(key=unique(), id="a", usd=0.5, expires_at=now + 600)
    await budgets.reserve(hold, max_usd=1.0, now=now)

    server.restart()

    assert (await executor.resume(unused)).ok
    with pytest.raises(ApprovalAlreadyUsed):
        await executor.resume(used)
    assert len(refunds) == 2
    head, entries = await runs.load(run.run_id)
    assert (head.epoch, entries) == (2, ["start"])
    assert await budgets.settle(hold, 0.25, now=now) == 0.25


@on_both
async def test_a_store_that_is_down_stops_the_call(name, server, opened, registry, refunds):
    executor = aa.Executor(registry, approval=aa.DeferredApproval(opened("approvals")))
    waiting = await approved(executor)
    hooks = [aa.BudgetHook(1.0, store=opened("budgets"))]
    if name == "redis":
        hooks.append(aa.RateLimitHook({"tool": Rate(5, 1)}, store=opened("rate")))
    others = [aa.Executor(registry, approval=aa.AutoApprove(), hooks=[hook]) for hook in hooks]
    pay = Call("refund", lambda order: {"order": order.id})
    flow = aa.Flow("refund", state=Order).node("pay", pay).end("pay")
    runner = aa.FlowRunner(
        aa.Executor(registry, approval=aa.AutoApprove()),
        checkpoints=opened("checkpoints"),
        checkpoint_key=b"sixteen-bytes-or-more",
    )
    with down(server):
        calls = [each.run("refund", {"order": "A1"}) for each in (executor, *others)]
        ends = await asyncio.gather(
            *calls, executor.resume(waiting), runner.run(flow, {}), return_exceptions=True
        )
    assert all(isinstance(end, Exception) for end in ends), ends
    assert refunds == []
    assert (await executor.resume(waiting)).ok
    assert (await runner.run(flow, {})).status == "done"
    assert len(refunds) == 2


@pytest.mark.parametrize("name", ["dynamodb"])
async def test_dynamodb_that_is_down_stops_the_call(server, opened, registry, refunds):
    executor = aa.Executor(registry, approval=aa.DeferredApproval(opened("approvals")))
    server.stop()
    with pytest.raises(StoreUnavailable):
        await executor.run("refund", {"order": "A1"})
    assert refunds == []


async def test_one_host_parks_a_call_and_another_resumes_it(registry, refunds, tmp_path):
    def host():
        store = SQLAlchemyApprovalStore(f"sqlite+aiosqlite:///{tmp_path}/approvals.db")
        return aa.Executor(registry, approval=aa.DeferredApproval(store))

    assert (await host().resume(await approved(host()))).value == "refunded"
    assert refunds == ["A1"]


@on_both
async def test_daily_caps_of_users_and_their_team_hold_across_workers(opened):
    registry, budget, now = aa.Registry(), unique(), time.time()
    registry.wrap(lambda: "found", name="search", description="Search.")
    prices = aa.Prices.load({"models": {}, "tools": {"search": {"per_call": 0.25}}})

    async def is_allowed(user):
        common = {"per": "day", "store": opened("budgets"), "budget": budget, "clock": lambda: now}
        hooks = [
            aa.BudgetHook(0.50, scope="user", **common),
            aa.BudgetHook(0.75, scope="team", scope_key=lambda ctx: "support", **common),
        ]
        worker = aa.Executor(registry, hooks=hooks, ledger=aa.Ledger(prices=prices))
        try:
            return await worker.run("search", {}, worker.context(user_id=user)) == "found"
        except BudgetExceeded:
            return False

    users = ["ann", "ann", "ann", "bob", "bob"]
    assert [await is_allowed(user) for user in users] == [True, True, False, True, False]
