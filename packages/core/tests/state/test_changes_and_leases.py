import asyncio

import pytest

from agent_adapter.errors import StoreUnavailable
from agent_adapter.state import (
    Add,
    Key,
    Lease,
    MemoryStateStore,
    Put,
    commit_all,
    failing_closed,
    scan,
    wait_for,
)

KEY, WORK = Key("lease", "a"), Key("work", "a")


class Flaky(MemoryStateStore):
    """Its clock stands still, and each of `faults` strikes one commit."""

    def __init__(self):
        self.time, self.faults, self.commits = 0.0, [], 0
        super().__init__(clock=lambda: self.time)

    async def commit(self, writes):
        fault = self.faults.pop() if self.faults else None
        if fault == "request":
            raise ConnectionError("hunter2")
        done = await super().commit(writes)
        self.commits += 1
        if fault == "reply":
            raise ConnectionError("hunter2")
        return done


@pytest.fixture
def store():
    return Flaky()


async def test_a_lease_has_one_holder_until_it_is_released(store):
    first, second = Lease(store, KEY), Lease(store, KEY)
    assert await first.take()
    async with first:
        assert not await second.take([Put(WORK, 1)])
        assert not await second.commit([Put(WORK, 1)])
    assert await store.get([WORK]) == [None]
    assert await second.take()
    assert not first.lost.is_set()


async def test_a_lease_that_ran_out_is_fenced_and_can_be_taken_again(store):
    first, second = Lease(store, KEY, ttl=30), Lease(store, KEY, ttl=30)
    await first.take()
    store.time = 31
    assert await second.take()
    assert not await first.commit([Put(WORK, 1)], release=True)
    assert first.lost.is_set()
    assert await second.commit([Put(WORK, 2)], release=True)
    assert await first.take()
    assert not first.lost.is_set()


@pytest.mark.parametrize("fault", ["request", "reply"])
async def test_a_lease_outlives_a_failed_or_refused_write(store, fault):
    await (lease := Lease(store, KEY)).take()
    store.faults = [fault]
    with pytest.raises(ConnectionError):
        await lease.commit()
    assert not await lease.commit([Put(WORK, 1, "made up")])
    assert await lease.commit([Put(WORK, 1)])
    assert not lease.lost.is_set()


async def test_a_lease_is_renewed_in_its_block(store):
    await (lease := Lease(store, KEY, ttl=0.03)).take()

    async def renewed():
        return store.commits > 3 or None

    async with asyncio.timeout(20), lease:
        await wait_for(renewed)
    assert await store.get([KEY]) == [None]


async def test_a_holder_who_cannot_reach_the_store_hears_that_its_lease_ran_out(store, caplog):
    await (lease := Lease(store, KEY, ttl=0.03)).take()
    store.faults = ["request"] * 100_000
    async with asyncio.timeout(20), lease:
        assert await lease.lost.wait()
    assert "hunter2" not in caplog.text


async def test_changes_are_planned_again_together_and_made_once(store):
    await store.commit([taken := Put(WORK, "theirs")])

    async def counting(is_retry):
        return [Add(KEY, 1)], "counted"

    async def guessing(is_retry):
        return [Put(WORK, "ours", taken.version if is_retry else "")], is_retry

    assert await commit_all(store, [counting, guessing]) == ["counted", True]
    assert [record.body for record in await store.get([KEY, WORK])] == [1, "ours"]


async def test_a_commit_whose_reply_was_lost_is_not_made_again(store):
    async def counting(is_retry):
        return [Add(KEY, 1)], None

    store.faults = ["reply"]
    with pytest.raises(StoreUnavailable) as caught, failing_closed():
        await commit_all(store, [counting])
    assert "hunter2" not in str(caught.value)
    assert (await store.get([KEY]))[0].body == 1


async def test_a_scan_goes_on_past_a_page_that_is_all_expired(store):
    for number in range(250):
        await store.commit([Put(Key("work", f"{number:03}"), number, ttl=1 + (number > 220))])
    store.time = 1.5
    assert [record.body async for record in scan(store, "work")] == list(range(221, 250))
