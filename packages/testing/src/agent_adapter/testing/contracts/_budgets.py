"""What every `BudgetStore` must do."""

from __future__ import annotations

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agent_adapter.hooks.builtin.budgets import BudgetStore, Hold, Reservation

# Near the real time, for stores that let the server expire what is long dead.
_NOW = float(int(time.time()))
_HOLD_S = 3600


def _hold(id: str, usd: float, key: str = "account") -> Hold:
    return Hold(key=key, id=id, usd=usd, expires_at=_NOW + _HOLD_S)


async def _is_granted(store: BudgetStore, hold: Hold, *, now: float = _NOW) -> bool:
    """Whether `hold` fits a cap of one dollar."""
    return (await store.reserve(hold, max_usd=1.0, now=now)).granted


async def _spend(store: BudgetStore, id: str, usd: float, key: str = "account") -> float:
    hold = _hold(id, usd, key)
    assert await _is_granted(store, hold)
    return await store.settle(hold, usd, now=_NOW)


class BudgetStoreContract:
    """Subclass it as `TestMyStore`, with a `store` fixture that gives an empty store."""

    pytestmark = pytest.mark.asyncio

    async def test_an_unknown_account_has_spent_nothing(self, store: BudgetStore) -> None:
        assert isinstance(store, BudgetStore)
        assert await store.spent("account") == 0

    async def test_a_hold_takes_room_and_is_not_spend(self, store: BudgetStore) -> None:
        assert await _is_granted(store, _hold("a", 0.6))
        answer = await store.reserve(_hold("b", 0.6), max_usd=1.0, now=_NOW)
        assert answer == Reservation(granted=False, spent_usd=0.0, held_usd=0.6)
        assert await store.spent("account") == 0
        assert await _is_granted(store, _hold("c", 0.4)), "a refused hold was kept"

    async def test_settling_swaps_the_hold_for_the_real_cost(self, store: BudgetStore) -> None:
        await _is_granted(store, _hold("a", 0.9))
        assert await store.settle(_hold("a", 0.9), 0.25, now=_NOW) == 0.25
        answer = await store.reserve(_hold("b", 0.75), max_usd=1.0, now=_NOW)
        assert answer == Reservation(granted=True, spent_usd=0.25, held_usd=0.0)

    async def test_a_cost_over_the_cap_is_counted_whole(self, store: BudgetStore) -> None:
        await _is_granted(store, _hold("a", 0.1))
        assert await store.settle(_hold("a", 0.1), 5000.5, now=_NOW) == 5000.5

    async def test_settling_twice_charges_once(self, store: BudgetStore) -> None:
        await _spend(store, "a", 0.25)
        assert await store.settle(_hold("a", 0.25), 0.25, now=_NOW) == 0.25

    async def test_releasing_frees_the_room_and_can_be_repeated(self, store: BudgetStore) -> None:
        await _is_granted(store, _hold("a", 1.0))
        await store.release(_hold("a", 1.0))
        await store.release(_hold("a", 1.0))
        assert await store.settle(_hold("a", 1.0), 1.0, now=_NOW) == 0
        assert await _is_granted(store, _hold("b", 1.0))

    async def test_reserving_an_id_again_replaces_its_hold(self, store: BudgetStore) -> None:
        assert await _is_granted(store, _hold("a", 0.8))
        assert await _is_granted(store, _hold("a", 0.3))
        assert not await _is_granted(store, _hold("a", 1.5))
        assert (await store.reserve(_hold("b", 0.7), max_usd=1.0, now=_NOW)).held_usd == 0.3

    async def test_amounts_add_up_exactly_and_the_cap_stops_all(self, store: BudgetStore) -> None:
        for number in range(10):
            await _spend(store, str(number), 0.1)
        assert await store.spent("account") == 1.0
        assert not await _is_granted(store, _hold("free", 0.0))
        assert await _spend(store, "tiny", 1e-9, key="other") == 1e-9

    async def test_without_a_cap_everything_is_granted(self, store: BudgetStore) -> None:
        await _spend(store, "a", 1.0)
        answer = await store.reserve(_hold("b", 9.0), max_usd=None, now=_NOW)
        assert answer == Reservation(granted=True, spent_usd=1.0, held_usd=0.0)

    async def test_accounts_are_apart(self, store: BudgetStore) -> None:
        keys = ["a", "A", "a ", "a:b", "a*", '["å","b"]', "k" * 500, "k" * 501]
        assert [await _spend(store, "same", 1.0, key) for key in keys] == [1.0] * len(keys)

    async def test_an_expired_hold_is_no_longer_in_flight_and_still_settles(
        self, store: BudgetStore
    ) -> None:
        await _is_granted(store, _hold("slow", 1.0))
        expiry = _NOW + _HOLD_S
        assert not await _is_granted(store, _hold("b", 0.5), now=expiry - 1)
        assert (await store.reserve(_hold("b", 0.0), max_usd=None, now=expiry)).held_usd == 0
        await store.release(_hold("b", 0.0))
        assert await store.settle(_hold("slow", 1.0), 0.75, now=expiry + 86400) == 0.75

    async def test_a_floor_raises_the_spend_and_never_lowers_it(self, store: BudgetStore) -> None:
        await store.reserve(_hold("a", 0.1), max_usd=1.0, now=_NOW, floor_usd=0.5)
        assert await store.settle(_hold("a", 0.1), 0.1, now=_NOW) == 0.6
        answer = await store.reserve(_hold("b", 0.5), max_usd=1.0, now=_NOW, floor_usd=0.2)
        assert answer == Reservation(granted=False, spent_usd=0.6, held_usd=0.0)

    async def test_a_floor_does_not_double_a_call_in_flight(self, store: BudgetStore) -> None:
        await _is_granted(store, _hold("a", 0.0))
        answer = await store.reserve(_hold("b", 0.0), max_usd=1.0, now=_NOW, floor_usd=0.3)
        assert answer.spent_usd == 0.3
        assert await store.settle(_hold("a", 0.0), 0.3, now=_NOW) == 0.3

    async def test_racing_threads_fill_the_cap_exactly(self, store: BudgetStore) -> None:
        async def call(id: str) -> bool:
            if is_granted := await _is_granted(store, _hold(id, 0.025)):
                await store.settle(_hold(id, 0.025), 0.025, now=_NOW)
            return is_granted

        async def worker(name: int) -> int:
            return sum(await asyncio.gather(*(call(f"{name}-{n}") for n in range(20))))

        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(4) as pool:
            granted = await asyncio.gather(
                *(loop.run_in_executor(pool, asyncio.run, worker(name)) for name in range(4))
            )
        assert (sum(granted), await store.spent("account")) == (40, 1.0)

    async def test_purge_takes_only_idle_accounts_of_ended_periods(
        self, store: BudgetStore
    ) -> None:
        ends = {"old": _NOW - 100, "ended": _NOW - 10, "busy": _NOW - 100}
        for key, end in (ends | {"live": _NOW + 86400, "endless": None}).items():
            hold = replace(_hold("a", 0.5, key), period_end=end)
            await _is_granted(store, hold)
            await store.settle(hold, 0.5, now=_NOW)
        await _is_granted(store, replace(_hold("b", 0.1, "busy"), period_end=ends["busy"]))
        assert await store.purge(before=_NOW - 50) == 1
        assert await store.purge(before=_NOW + 10**6) == 1
        spent = [await store.spent(key) for key in ("old", "ended", "busy", "live", "endless")]
        assert spent == [0, 0, 0.5, 0.5, 0.5]
