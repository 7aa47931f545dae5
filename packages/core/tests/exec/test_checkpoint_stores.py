import math
import time
from contextlib import closing

import pytest

from agent_adapter.errors import ConfigError
from agent_adapter.exec.checkpoints import (
    MemoryCheckpointStore,
    SQLiteCheckpointStore,
    StateCheckpointStore,
    StoredRun,
)
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing.contracts import CheckpointStoreContract


class TestMemoryCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def store(self):
        return MemoryCheckpointStore()


class TestSQLiteCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with closing(SQLiteCheckpointStore(tmp_path / "runs.db")) as store:
            yield store


def head(run_id="run", **changes):
    return StoredRun(**{"run_id": run_id, "name": "flow", "length": 1} | changes)


class Watched(MemoryStateStore):
    def __init__(self, **options):
        super().__init__(**options)
        self.reads, self.sizes, self.commits_left = 0, [], math.inf

    async def get(self, keys):
        self.reads += 1
        return await super().get(keys)

    async def commit(self, writes):
        if (left := self.commits_left) == 0:
            raise ConnectionError
        self.commits_left = left - 1
        self.sizes.append(len(repr(writes)))
        return await super().commit(writes)


async def grown(store, length, **changes):
    await store.create(head(**changes), ["entry"])
    for size in range(2, length + 1):
        await store.append(head(length=size, **changes), ["entry"])


async def test_an_append_is_one_commit_of_bounded_size_and_no_read():
    await grown(store := StateCheckpointStore(state := Watched()), 1500)
    assert (state.reads, len(state.sizes)) == (0, 1500)
    assert max(state.sizes[750:]) < 1.1 * max(state.sizes[:750])
    assert await store.load("run") == (head(length=1500), ["entry"] * 1500)


async def test_small_entries_wait_in_the_head_until_the_run_stops():
    await grown(store := StateCheckpointStore(state := Watched()), 20)
    assert len((await state.find("checkpoint-part")).records) == 1
    assert await store.claim(head(), lease_until=0)
    assert (await StateCheckpointStore(state).load("run"))[1] == ["entry"] * 20
    await store.append(head(length=21, epoch=head().epoch + 1, status="done"), ["last"])
    parts = [part.body for part in (await state.find("checkpoint-part")).records]
    assert parts == [["entry"], [*["entry"] * 19, "last"]]


async def test_a_late_copy_of_a_write_takes_nothing_back():
    await grown(store := MemoryCheckpointStore(), 3)
    await store.append(head(length=2), ["entry"])
    assert await store.load("run") == (head(length=3), ["entry"] * 3)


@pytest.mark.parametrize("ahead", [-3600, 3600])
async def test_leases_follow_the_stores_clock(ahead, monkeypatch):
    now = [time.time() + ahead]
    store = StateCheckpointStore(state := MemoryStateStore(clock=lambda: now[0]))
    await store.create(head(lease_until=time.time() + 60), ["entry"])
    later = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: later)
    fast = StateCheckpointStore(state)
    assert not await fast.claim(head(), lease_until=later + 60, expired_by=later)
    now[0] += 90
    assert await fast.claim(head(), lease_until=later + 60, expired_by=later)


@pytest.mark.parametrize("commits", [1, 2, 3])
async def test_the_next_purge_finishes_one_that_was_cut_short(commits):
    await grown(store := StateCheckpointStore(state := Watched()), 30, status="done")
    state.commits_left = commits
    with pytest.raises(ConnectionError):
        await store.purge()
    state.commits_left = math.inf
    await store.create(head(), ["afresh"])
    await store.purge()
    assert (len(state), await store.load("run")) == (2, (head(), ["afresh"]))


async def test_a_full_memory_store_drops_only_finished_runs():
    store = MemoryCheckpointStore(max_runs=2)
    for run in (head("a"), head("b", status="done"), head("c")):
        await store.create(run, ["entry"])
    with pytest.raises(ConfigError, match="raise max_runs"):
        await store.create(head("d"), ["entry"])
    assert ({run.run_id for run in await store.list()}, len(store.state)) == ({"a", "c"}, 4)
