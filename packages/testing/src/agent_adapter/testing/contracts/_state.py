"""What every `StateStore` must do."""

from __future__ import annotations

import asyncio
import time
from typing import Any

import pytest

from agent_adapter.errors import ToolUsageError
from agent_adapter.state import (
    ABSENT,
    MAX_LABELS,
    MAX_WRITES,
    Add,
    Check,
    Delete,
    Key,
    Put,
    Record,
    StateStore,
    Write,
    scan,
    update,
    version_of,
    wait_for,
)

A, B, C = (Key("thing", name) for name in "abc")
_RACERS = 8
_HOUR = 3600.0
_ODD = [
    "\0",
    "a\0b",
    "\ud800",
    "\udfff",
    "'\"\\$$ %s :x",
    "zażółć 🙂",
    "\x1f",
    "A",
    "a ",
    "x" * 9000,
]


async def _read(store: StateStore, key: Key) -> Record:
    (record,) = await store.get([key])
    assert record is not None
    return record


async def _bodies(store: StateStore, *keys: Key) -> list[Any]:
    return [record and record.body for record in await store.get(keys)]


async def _ids(store: StateStore, **filters: Any) -> list[str]:
    return [record.key.id async for record in scan(store, "thing", **filters)]


async def _until_gone(store: StateStore, key: Key) -> None:
    async def is_gone() -> bool | None:
        return await store.get([key]) == [None] or None

    async with asyncio.timeout(60):
        await wait_for(is_gone, every_s=0.1)


class StateStoreContract:
    """Subclass it as `TestMyStore`, with a `store` fixture that gives an empty store.

    If your client can send a commit twice, run it again with a client that always does.
    """

    pytestmark = pytest.mark.asyncio

    async def test_a_record_comes_back_whole(self, store: StateStore) -> None:
        assert isinstance(store, StateStore)
        body = {"z": [1, 2.5, None, True, {}, []], "a": 2**70, "": 0.1 + 0.2}
        put = Put(A, body, owner="user:å", labels=("y", "x"), order="7")
        assert await store.commit([put])
        record = Record(A, put.version, body, "user:å", ("y", "x"), "7", None)
        assert await store.get([B, A, Key("other", "a"), A]) == [None, record, None, record]
        assert list((await _read(store, A)).body) == list(body)
        assert (await store.find("thing")).records == [record]

    async def test_nothing_to_do_is_done(self, store: StateStore) -> None:
        assert await store.commit([])
        assert await store.get([]) == []
        assert await store.find("thing") == ([], None)

    async def test_a_body_belongs_to_whoever_holds_it(self, store: StateStore) -> None:
        body = [1]
        await store.commit([Put(A, body), Put(B, None)])
        body.append(2)
        (await _read(store, A)).body.append(3)
        assert (await _read(store, A)).body == [1]
        assert (await _read(store, B)).body is None

    async def test_similar_keys_stay_apart(self, store: StateStore) -> None:
        keys = [Key("a", "b:c"), Key("a:b", "c"), Key("A", "b:c"), Key("a#b", "c"), Key("a", "b#c")]
        keys += [Key("a", ""), Key("a", " "), Key("a", "{ż}*"), Key("a", "x" * 800)]
        assert await store.commit([Put(key, number) for number, key in enumerate(keys)])
        assert await _bodies(store, *keys) == list(range(len(keys)))

    async def test_a_write_needs_the_version_that_is_there(self, store: StateStore) -> None:
        assert not await store.commit([Put(A, 0, "made up")])
        assert not await store.commit([Delete(A, "made up")])
        assert await store.commit([first := Put(A, 1)])
        assert not await store.commit([Put(A, 2)])
        assert not await store.commit([Delete(A, ABSENT)])
        assert await store.commit([second := Put(A, 3, first.version)])
        assert not await store.commit([Put(A, 4, first.version)])
        assert not await store.commit([Delete(A, first.version)])
        assert await _bodies(store, A) == [3]
        assert await store.commit([Delete(A, second.version), Delete(B, ABSENT)])
        assert await _bodies(store, A, B) == [None, None]

    async def test_a_version_never_comes_back(self, store: StateStore) -> None:
        seen = []
        for _ in range(2):
            await store.commit([Put(A, "same"), Add(B, 1)])
            seen.append(version_of(await _read(store, B)))
            await store.commit([Add(B, 0)])
            seen += (versions := [version_of(record) for record in await store.get([A, B])])
            assert await store.commit([Delete(A, versions[0]), Delete(B, versions[1])])
        assert len({ABSENT, *seen}) == 7

    @pytest.mark.parametrize(
        "failing", [Put(C, 0), Delete(C, "old"), Check(C, ABSENT), Add(C, 1, ceiling=5)]
    )
    async def test_a_commit_is_all_or_nothing(self, store: StateStore, failing: Write) -> None:
        await store.commit([old := Put(B, "old", labels=("x",)), Add(C, 5)])
        before = await store.get(keys := [A, B, C, Key("thing", "d")])
        assert not await store.commit([Put(A, 1), Delete(B, old.version), failing, Add(keys[3], 1)])
        assert await store.get(keys) == before
        assert (await _ids(store), await _ids(store, label="x")) == (["b", "c"], ["b"])

    async def test_a_body_that_is_not_json_changes_nothing(self, store: StateStore) -> None:
        with pytest.raises(TypeError):
            await store.commit([Put(A, 1), Put(B, object())])
        assert await _ids(store) == []

    async def test_a_check_changes_nothing(self, store: StateStore) -> None:
        await store.commit([Put(A, 1, labels=("x",), ttl=_HOUR)])
        record = await _read(store, A)
        assert await store.commit([Check(A, record.version), Check(B, ABSENT), Put(C, 3)])
        assert await store.get([A, B]) == [record, None]
        assert await _ids(store) == ["a", "c"]

    async def test_a_counter_stops_at_its_ceiling(self, store: StateStore) -> None:
        assert not await store.commit([Add(A, 4, 3)])
        assert await store.get([A]) == [None]
        answers = [await store.commit([Add(A, n, 3, owner="u")]) for n in (2, 2, 1, 1, -4, 0)]
        assert answers == [True, False, True, False, True, True]
        assert (await _bodies(store, A), await _ids(store, owner="u")) == ([-1], ["a"])

    async def test_a_counter_is_exact(self, store: StateStore) -> None:
        await store.commit([Put(A, 2**53 - 3)])
        assert [await store.commit([Add(A, 1, 2**53 - 1)]) for _ in "123"] == [True, True, False]
        assert repr((await _read(store, A)).body) == str(2**53 - 1)

    async def test_an_expired_record_is_absent_everywhere(self, store: StateStore) -> None:
        brief = Put(A, 1, owner="u", labels=("x",), ttl=0.05)
        await store.commit([brief, Add(B, 5, ttl=0.05), Put(C, 3, ttl=0.05)])
        for key in (A, B, C):
            await _until_gone(store, key)
        assert await _ids(store) == await _ids(store, owner="u") == []
        assert await _ids(store, label="x") == []
        assert not await store.commit([Check(A, brief.version)])
        assert await store.commit([Put(A, 2), Add(B, 1, 1), Check(C, ABSENT)])
        assert await _bodies(store, A, B, C) == [2, 1, None]
        assert await _ids(store, label="x") == []

    async def test_each_write_sets_the_expiry_anew(self, store: StateStore) -> None:
        await store.commit([first := Put(A, 1, ttl=_HOUR), Add(B, 1, ttl=_HOUR), Add(C, 1)])
        await store.commit([Put(A, 2, first.version), Add(B, 1), Add(C, 1, ttl=_HOUR)])
        in_an_hour = pytest.approx(await store.now() + _HOUR, abs=60)
        assert [r and r.expires_at for r in await store.get([A, B, C])] == [None, None, in_an_hour]
        assert await store.now() == pytest.approx(time.time(), abs=_HOUR)

    async def test_find_filters_and_sorts(self, store: StateStore) -> None:
        await store.commit(
            [
                Put(A, 0, owner="u", labels=("x", "y", "x"), order="10"),
                Put(B, 0, owner="v", labels=("w", "z", "y", "x"), order="1"),
                Put(C, 0, labels=("y",), order="1"),
                Put(Key("thing", "Z"), 0, owner="u", order="1"),
                Put(Key("thing", "ż"), 0, owner="u", order="1"),
                Put(Key("things", "a"), 0, owner="u", labels=("x",)),
            ]
        )
        assert await _ids(store) == ["Z", "b", "c", "ż", "a"]
        assert [record.key for record in (await store.find("thing", after="10")).records] == [A]
        assert await _ids(store, owner="u") == ["Z", "ż", "a"]
        assert await _ids(store, owner="") == ["c"]
        assert await _ids(store, label="x") == ["b", "a"]
        assert await _ids(store, owner="u", label="y") == ["a"]
        assert await _ids(store, label="u") == await _ids(store, label="") == []

    async def test_find_follows_every_change(self, store: StateStore) -> None:
        await store.commit([old := Put(A, 0, owner="u", labels=("x", "y")), Put(B, 0, order="1")])
        await store.commit([new := Put(A, 1, old.version, owner="v", labels=("y",), order="2")])
        assert await _ids(store) == ["b", "a"]
        assert await _ids(store, owner="u") == await _ids(store, label="x") == []
        assert await _ids(store, owner="v") == await _ids(store, label="y") == ["a"]
        await store.commit([Delete(A, new.version)])
        assert (await _ids(store), await _ids(store, label="y")) == (["b"], [])

    @pytest.mark.parametrize("filters", [{}, {"label": "x"}, {"label": "x", "owner": "u"}])
    async def test_pages_miss_nothing_while_their_reader_deletes(
        self, store: StateStore, filters: dict[str, Any]
    ) -> None:
        names = [f"{number:02d}" for number in range(11)]
        await store.commit([Put(Key("thing", n), 0, owner="u", labels=("x",)) for n in names])
        seen, after = list[str](), None
        for _ in names:
            records, after = await store.find("thing", after=after, limit=4, **filters)
            assert len(records) <= 4
            seen += [record.key.id for record in records]
            assert await store.commit([Delete(r.key, r.version) for r in records[1:]])
            if after is None:
                break
        assert (seen, after) == (names, None)

    async def test_any_text_can_be_an_owner_or_a_body(self, store: StateStore) -> None:
        keys = [Key("thing", str(number)) for number in range(len(_ODD))]
        await store.commit([Put(k, {t: t}, owner=t) for k, t in zip(keys, _ODD, strict=True)])
        for key, text in zip(keys, _ODD, strict=True):
            (record,) = (await store.find("thing", owner=text)).records
            assert (record.key, record.owner, record.body) == (key, text, {text: text})

    async def test_a_body_can_be_big(self, store: StateStore) -> None:
        version = ABSENT
        for body in ("ż" * 800_000, "x" * 500_000, "small"):
            put = Put(A, body, version)
            assert await store.commit([put, Add(B, 1)])
            version = put.version
            is_whole = (await store.find("thing")).records[0].body == body
            assert is_whole

    async def test_the_largest_commit_is_made_and_a_larger_refused(self, store: StateStore) -> None:
        keys = [Key("thing", f"{number:02d}") for number in range(MAX_WRITES)]
        for turn in "12":
            labels = tuple(f"{turn}{number}" for number in range(MAX_LABELS))
            writes = [
                Put(key, 0, version_of(old), owner=turn, labels=labels, order=turn)
                for key, old in zip(keys, await store.get(keys), strict=True)
            ]
            assert await store.commit(writes)
        assert await _ids(store) == await _ids(store, label="23") == [key.id for key in keys]
        assert await _ids(store, label="13") == []
        too_much: list[list[Write]] = [
            [*writes, Put(A, 0)],
            [Put(A, 0), Check(A, ABSENT)],
            [Put(A, 0, labels=(*labels, "more"))],
            [Put(Key("thing", "\0"), 0)],
            [Put(A, 0, labels=("x" * 2000,))],
        ]
        for refused in too_much:
            with pytest.raises(ToolUsageError):
                await store.commit(refused)

    async def test_one_of_many_racers_writes(self, store: StateStore) -> None:
        for _ in range(2):
            expect = version_of((await store.get([A]))[0])
            racers = (store.commit([Put(A, n, expect), Add(B, 1)]) for n in range(_RACERS))
            answers = await asyncio.gather(*racers)
            assert (sum(answers), await _bodies(store, A)) == (1, [answers.index(True)])
        assert await _bodies(store, B) == [2]

    async def test_racers_fill_a_counter_exactly_in_any_key_order(self, store: StateStore) -> None:
        writes = [Add(A, 1, 5), Add(B, 1), Add(C, -1)]
        racers = (store.commit(writes[:: (-1) ** n]) for n in range(_RACERS))
        assert sum(await asyncio.gather(*racers)) == 5
        assert await _bodies(store, A, B, C) == [5, 5, -5]

    async def test_of_two_who_check_that_the_other_is_absent_one_wins(
        self, store: StateStore
    ) -> None:
        for number in range(10):
            a, b = Key("a", str(number)), Key("b", str(number))
            rivals = (store.commit([Put(x, 0), Check(y, ABSENT)]) for x, y in [(a, b), (b, a)])
            assert sum(await asyncio.gather(*rivals)) == 1

    async def test_no_update_is_lost_and_no_reader_sees_half(self, store: StateStore) -> None:
        def step(a: Record | None, b: Record | None) -> tuple[list[Write], None]:
            assert (a and a.body) == (b and b.body)
            total = 1 + (a.body if a else 0)
            return [Put(A, total, version_of(a)), Put(B, total, version_of(b))], None

        await asyncio.gather(*(update(store, [A, B], step) for _ in range(_RACERS)))
        assert await _bodies(store, A, B) == [_RACERS, _RACERS]
