import sqlite3
from contextlib import closing

import pytest

from agent_adapter.errors import ConfigError, StateForgotten, StoreFull
from agent_adapter.state import Add, Key, MemoryStateStore, Put, SQLiteStateStore
from agent_adapter.testing.contracts import StateStoreContract

A, B, C = (Key("thing", name) for name in "abc")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


class TestMemory(StateStoreContract):
    @pytest.fixture
    def store(self):
        return MemoryStateStore()


class TestSQLite(StateStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with closing(SQLiteStateStore(tmp_path / "state.db")) as store:
            yield store


async def test_a_full_memory_store_sheds_what_it_may_and_never_takes_it_for_new():
    store = MemoryStateStore(max_records=2)
    await store.commit([Put(A, 1, may_shed=True), kept := Put(B, 2, may_shed=True)])
    await store.commit([Put(B, 3, kept.version)])
    assert await store.commit([Put(C, 4)])
    for use in (store.get([A]), store.commit([Put(A, 0)]), store.commit([Add(A, 1)])):
        with pytest.raises(StateForgotten):
            await use
    with pytest.raises(StoreFull):
        await store.commit([Put(Key("thing", "d"), 5)])
    assert [record.body for record in (await store.find("thing")).records] == [3, 4]


async def test_a_memory_store_sheds_large_records_to_keep_within_its_bytes():
    store, text = MemoryStateStore(max_bytes=25_000), "x" * 10_000
    await store.commit([Put(A, "small", may_shed=True), Put(B, text)])
    for number in range(10):
        await store.commit([Put(Key("thing", str(number)), text, may_shed=True)])
    assert [record.key.id for record in (await store.find("thing")).records] == ["8", "9", "a", "b"]
    with pytest.raises(StateForgotten):
        await store.get([Key("thing", "7")])


async def test_the_size_of_a_memory_store_follows_what_is_live():
    now = [0.0]
    store = MemoryStateStore(max_records=50, clock=lambda: now[0])
    for now[0] in range(1000):
        await store.commit([Put(Key("thing", str(now[0])), 0, ttl=5), Add(A, 1, ttl=500)])
    assert len(store) == 6


async def test_commits_sweep_a_file_faster_than_they_fill_it(tmp_path):
    with closing(SQLiteStateStore(path := tmp_path / "state.db")) as store:
        for number in range(50):
            await store.commit([Put(Key(f"k{n}", str(number)), 0, ttl=3600) for n in range(12)])
    sql(path, "UPDATE aa_state SET expires_at = 1")
    with closing(SQLiteStateStore(path)) as store:
        for _ in range(3):
            await store.commit([Add(A, 1)])
    assert sql(path, "SELECT id FROM aa_state") == [("a",)]


async def test_a_damaged_row_hides_no_other(tmp_path):
    with closing(SQLiteStateStore(path := tmp_path / "state.db")) as store:
        await store.commit([Put(A, {}), Put(B, {})])
        sql(path, "UPDATE aa_state SET body = '{' WHERE id = 'a'")
        assert [record.body for record in (await store.find("thing")).records] == ["{", {}]


@pytest.mark.parametrize("name", ["state", "approvals", "threads"])
def test_a_newer_file_is_refused_untouched(name, tmp_path):
    sql(path := tmp_path / "state.db", "CREATE TABLE aa_formats (name, version)")
    sql(path, f"INSERT INTO aa_formats VALUES ('{name}', 3)")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match="in format 3, and this release reads format 2"):
        SQLiteStateStore(path)
    assert path.read_bytes() == before
