"""What every `CheckpointStore` must do."""

from __future__ import annotations

import asyncio
import time
from typing import Any

import pytest

from agent_adapter.errors import CheckpointConflict, CheckpointNotFound
from agent_adapter.exec.checkpoints import CheckpointStore, StoredRun

_RACERS = 12
_HOUR = 3600
# A store may keep leases by its own clock, so they come back only roughly.
_CLOCK_SLACK_S = 30


def _run(run_id: str = "run", **changes: Any) -> StoredRun:
    return StoredRun.model_validate({"run_id": run_id, "name": "flow", "length": 1} | changes)


class CheckpointStoreContract:
    """Subclass it as `TestMyStore`, with a `store` fixture that gives an empty store."""

    pytestmark = pytest.mark.asyncio

    async def test_a_run_comes_back_whole(self, store: CheckpointStore) -> None:
        assert isinstance(store, CheckpointStore)
        entries = ['{"a": "\\u0000"}', "zażółć 🙂", "x" * 300_000, *map(str, range(20))]
        run = _run(
            owner="user:å",
            status="paused",
            waiting=("a", "b"),
            length=len(entries),
            seal="signed",
            updated_at=1700000000.123456,
        )
        await store.create(run, entries)
        assert await store.load("run", owner="user:å") == (run, entries)
        assert await store.list() == [run]

    async def test_an_unknown_run_cannot_be_read_or_written(self, store: CheckpointStore) -> None:
        assert not await store.claim(_run(), lease_until=1.0)
        with pytest.raises(CheckpointConflict):
            await store.append(_run(), ["a"])
        with pytest.raises(CheckpointNotFound):
            await store.load("run")

    async def test_one_of_many_racers_creates_a_run(self, store: CheckpointStore) -> None:
        ends = await asyncio.gather(
            *(store.create(_run(), [str(n)]) for n in range(_RACERS)), return_exceptions=True
        )
        assert sum(isinstance(end, CheckpointConflict) for end in ends) == _RACERS - 1
        assert (await store.load("run"))[1] == [str(ends.index(None))]

    async def test_callers_with_the_same_ids_stay_apart(self, store: CheckpointStore) -> None:
        keys = [("a", "b:c"), ("a:b", "c"), ("", "c"), ("A:b", "c")]
        for owner, run_id in keys:
            await store.create(_run(run_id, owner=owner), [owner])
        for owner, run_id in keys:
            assert (await store.load(run_id, owner=owner))[1] == [owner]

    async def test_an_append_can_be_sent_twice(self, store: CheckpointStore) -> None:
        await store.create(_run(), ["a"])
        for _ in range(2):
            await store.append(_run(length=3, seal="second"), ["b", "c"])
        assert await store.load("run") == (_run(length=3, seal="second"), ["a", "b", "c"])

    async def test_an_empty_append_replaces_the_head(self, store: CheckpointStore) -> None:
        await store.create(_run(), ["a"])
        await store.append(_run(status="done"), [])
        assert await store.load("run") == (_run(status="done"), ["a"])
        assert await store.list("running") == []

    async def test_one_of_many_racers_claims_a_run(self, store: CheckpointStore) -> None:
        await store.create(_run(), ["a"])
        until = time.time() + _HOUR
        claims = (store.claim(_run(), lease_until=until) for _ in range(_RACERS))
        assert sum(await asyncio.gather(*claims)) == 1
        head, _ = await store.load("run")
        assert head.epoch == 2
        assert head.lease_until == pytest.approx(until, abs=_CLOCK_SLACK_S)

    async def test_a_claim_fences_the_last_writer_off(self, store: CheckpointStore) -> None:
        await store.create(_run(), ["a"])
        await store.claim(_run(), lease_until=time.time())
        with pytest.raises(CheckpointConflict):
            await store.append(_run(length=2), ["old worker"])
        await store.append(_run(length=2, epoch=2), ["new worker"])
        assert (await store.load("run"))[1] == ["a", "new worker"]

    async def test_a_lease_holds_until_it_ends_or_is_released(self, store: CheckpointStore) -> None:
        now = time.time()
        await store.create(_run(lease_until=now + _HOUR), ["a"])
        assert not await store.claim(_run(), lease_until=now, expired_by=now)
        assert await store.claim(_run(), lease_until=now + _HOUR, expired_by=now + 2 * _HOUR)
        assert not await store.claim(_run(epoch=2), lease_until=now, expired_by=now)
        await store.append(_run(epoch=2, lease_until=0.0), [])
        assert await store.claim(_run(epoch=2), lease_until=now, expired_by=now)

    async def test_a_reader_never_sees_half_a_write(self, store: CheckpointStore) -> None:
        await store.create(_run(), ["a"])

        async def write() -> None:
            for length in range(3, 40, 2):
                await store.append(_run(length=length), ["b", "c"])

        async def read() -> None:
            for _ in range(20):
                head, entries = await store.load("run")
                assert head.length == len(entries)

        await asyncio.gather(write(), read())

    async def test_lists_are_filtered_and_stalest_first(self, store: CheckpointStore) -> None:
        await store.create(_run("a", updated_at=3), ["x"])
        await store.create(_run("b", updated_at=1, name="other"), ["x"])
        await store.create(_run("c", updated_at=2, status="paused"), ["x"])
        assert [run.run_id for run in await store.list()] == ["b", "c", "a"]
        assert [run.run_id for run in await store.list("running")] == ["b", "a"]
        assert [run.run_id for run in await store.list(name="flow")] == ["c", "a"]
        assert [run.run_id for run in await store.list(run_id="c")] == ["c"]
        assert await store.list("running", run_id="c") == []

    async def test_purge_takes_only_finished_runs_that_match(self, store: CheckpointStore) -> None:
        unfinished = {"running", "paused", "in_doubt", "failed"}
        for status in (*unfinished, "denied"):
            await store.create(_run(status, status=status, updated_at=1), ["x"])
        for name, at in [("old", 10), ("new", 20)]:
            await store.create(_run(name, status="done", owner="u", updated_at=at), ["x"])
        assert await store.purge(before=20, owner="u") == 1
        assert await store.purge() == 2
        assert {run.run_id for run in await store.list()} == unfinished
        await store.create(_run("denied"), ["afresh"])
        assert (await store.load("denied"))[1] == ["afresh"]
