import asyncio
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError, StateForgotten, StoreFull
from agent_adapter.hooks.builtin.budgets import Hold, MemoryBudgetStore, SQLiteBudgetStore
from agent_adapter.testing.contracts import BudgetStoreContract

ANN = '["budget","user","user:ann","1970-01-01"]'
FORMAT_1 = f"""
CREATE TABLE aa_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
CREATE TABLE aa_budget_accounts (key TEXT PRIMARY KEY, spent_nanos INTEGER NOT NULL,
    period_end REAL, updated_at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE aa_budget_holds (key TEXT NOT NULL, id TEXT NOT NULL, nanos INTEGER NOT NULL,
    expires_at REAL NOT NULL, PRIMARY KEY (key, id)) WITHOUT ROWID;
CREATE INDEX aa_budget_holds_by_expiry ON aa_budget_holds (expires_at);
INSERT INTO aa_formats VALUES ('budgets', 1);
INSERT INTO aa_budget_accounts VALUES ('{ANN}', 250000000, 86400, 5);
INSERT INTO aa_budget_holds VALUES ('{ANN}', 'h', 500000000, 900);
"""
WORKER = """
import asyncio, sys
import agent_adapter as aa
from agent_adapter.hooks.builtin.budgets import SQLiteBudgetStore

registry = aa.Registry()
registry.wrap(lambda: "found", name="search", description="Search.")
prices = aa.Prices.load({"tools": {"search": {"per_call": 0.01}}})
store = SQLiteBudgetStore(sys.argv[1])
budget = aa.BudgetHook(0.6, scope="global", store=store, prices=prices)
executor = aa.Executor(registry, hooks=[budget])

async def main():
    calls = (executor.run_call(aa.ToolCall(name="search")) for _ in range(40))
    print(*(r.error.kind if r.error else "ok" for r in await asyncio.gather(*calls)))

print("ready", flush=True)
sys.stdin.read()
asyncio.run(main())
"""


class TestMemoryBudgetStore(BudgetStoreContract):
    @pytest.fixture
    def store(self):
        return MemoryBudgetStore()


class TestSQLiteBudgetStore(BudgetStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with closing(SQLiteBudgetStore(tmp_path / "budgets.db")) as store:
            yield store


async def spend(store, key, usd=1.0, now=0.0, **account):
    hold = Hold(key=key, id="h", usd=0, expires_at=now + 900, **account)
    await store.reserve(hold, max_usd=None, now=now)
    await store.settle(hold, usd, now=now)


async def test_a_full_memory_store_refuses_rather_than_forgets():
    store = MemoryBudgetStore(max_accounts=2)
    await spend(store, "free", usd=0)
    await spend(store, "ann")
    await spend(store, "bob", period_end=86400)
    with pytest.raises(StoreFull, match="max_accounts"):
        await spend(store, "cy", now=86399)
    await spend(store, "ann", now=86399)
    await spend(store, "cy", now=86400)
    assert [await store.spent(key) for key in ("ann", "bob", "cy")] == [2, 0, 1]


async def test_only_idle_runs_make_room():
    store = MemoryBudgetStore(max_accounts=2)
    await spend(store, "busy", recoverable=True)
    await store.reserve(Hold(key="busy", id="h", usd=0, expires_at=900), max_usd=None, now=0)
    for key in ("idle", "new"):
        await spend(store, key, recoverable=True)
    assert [await store.spent(key) for key in ("busy", "new")] == [1, 1]
    with pytest.raises(StateForgotten):
        await spend(store, "idle", recoverable=True)


def test_processes_on_one_file_fill_the_cap_exactly(tmp_path):
    path = tmp_path / "budgets.db"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, path], **pipes) for _ in range(4)]
    greetings = [worker.stdout.readline() for worker in workers]
    for worker in workers:
        worker.stdin.close()
    outcomes = []
    for worker in workers:
        with worker:
            outcomes += worker.stdout.read().split()
    assert greetings == ["ready\n"] * 4
    assert (outcomes.count("ok"), outcomes.count("budget-exceeded")) == (60, 100)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(SQLiteBudgetStore(path)) as store:
        assert asyncio.run(store.spent('["budget","global",""]')) == 0.6


async def test_a_format_1_file_keeps_its_spend_and_holds(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(FORMAT_1)
    with closing(SQLiteBudgetStore(tmp_path / "old.db")) as store:
        budget = aa.BudgetHook(1, scope="user", per="day", store=store, clock=lambda: 10)
        assert await budget.spent(aa.ToolContext(user_id="ann")) == 0.25
        hold = Hold(key=ANN, id="new", usd=0, expires_at=900)
        assert (await store.reserve(hold, max_usd=1, now=10)).held_usd == 0.5


def test_a_newer_file_is_refused_untouched(tmp_path):
    path = tmp_path / "new.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(FORMAT_1.replace("'budgets', 1", "'budgets', 3"))
    before = path.read_bytes()
    with pytest.raises(ConfigError, match="upgrade"):
        SQLiteBudgetStore(path)
    assert path.read_bytes() == before
