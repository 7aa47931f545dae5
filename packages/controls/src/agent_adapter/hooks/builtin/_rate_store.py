"""Token buckets on a state store."""

from __future__ import annotations

import time
from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from agent_adapter.authoring import Turns, checks_types, require_amount, require_count
from agent_adapter.cache import digest
from agent_adapter.state import (
    Key,
    OldRecord,
    Put,
    StateStore,
    Write,
    commit_all,
    failing_closed,
    migrated,
    version_of,
)

KIND = "rate"


@checks_types
@dataclass(frozen=True, slots=True)
class Rate:
    """How many calls may start in a span of time. After a pause, that many may start at once."""

    calls: int
    """The number of calls."""
    per: float
    """The span, in seconds."""

    def __post_init__(self) -> None:
        require_count("Rate.calls", self.calls)
        require_amount("Rate.per", self.per)


class RateLimitStore(Protocol):
    """Token buckets that workers share."""

    async def take(self, key: str, rate: Rate, /) -> float:
        """Atomically take the next turn in the bucket `key`; returns the seconds until it.

        Args:
            key: The bucket's name.
            rate: How fast the bucket lets calls through.
        """


class Place(NamedTuple):
    """A place in the line for a bucket."""

    origin: float
    number: int
    wait_s: float


@dataclass(slots=True)
class _Line:
    """A token bucket, kept as numbered places so that each waiter sleeps only once."""

    rate: Rate
    now: float
    origin: float
    """When the bucket was last full."""
    taken: int = 0
    vacated: list[int] = field(default_factory=list)

    @property
    def full_in(self) -> float:
        return self.origin - self.now + self.taken * self.rate.per / self.rate.calls

    def join(self) -> Place:
        if self.full_in <= 0:
            self.origin, self.taken, self.vacated = self.now, 0, []
        # A place whose turn has passed would start too close to the one behind it.
        del self.vacated[: bisect_left(self.vacated, 0.0, key=self._wait_s)]
        if self.vacated:
            number = self.vacated.pop(0)
        else:
            number, self.taken = self.taken, self.taken + 1
        return Place(self.origin, number, max(self._wait_s(number), 0.0))

    def leave(self, place: Place) -> Place:
        if place.origin == self.origin:
            insort(self.vacated, place.number)
        while self.vacated and self.vacated[-1] == self.taken - 1:
            self.taken = self.vacated.pop()
        return place

    def _wait_s(self, number: int) -> float:
        calls = self.rate.calls
        return self.origin - self.now + (number - calls + 1) * self.rate.per / calls


@checks_types
class StateRateLimitStore:
    """A `RateLimitStore` on any `StateStore`, by that store's clock.

    Args:
        state: The state store.
    """

    def __init__(self, state: StateStore) -> None:
        self.state = migrated(state, "rates", _from_format_1)
        self._turns = Turns()  # so that one process's calls do not race each other

    async def take(self, key: str, rate: Rate, /) -> float:
        """Take the next turn in the bucket `key`; returns the seconds until it.

        Args:
            key: The bucket's name.
            rate: How fast the bucket lets calls through.
        """
        return (await self.join(key, rate)).wait_s

    async def join(self, key: str, rate: Rate, /) -> Place:
        """`take`, for a caller that may `leave` before its turn.

        Args:
            key: The bucket's name.
            rate: How fast the bucket lets calls through.
        """
        return await self._change(key, rate, _Line.join)

    async def leave(self, key: str, rate: Rate, place: Place, /) -> None:
        """Hand a place to the next call that joins.

        Args:
            key: The bucket's name.
            rate: How fast the bucket lets calls through.
            place: What `join` gave.
        """
        await self._change(key, rate, lambda line: line.leave(place))

    async def _change(self, bucket: str, rate: Rate, move: Callable[[_Line], Place]) -> Place:
        key = Key(KIND, digest(bucket))

        async def change(is_retry: bool) -> tuple[Sequence[Write], Place]:
            (record,), now = await self.state.get([key]), await self.state.now()
            line = _Line(rate, now, **({"origin": now} if record is None else record.body))
            place = move(line)
            body = {"origin": line.origin, "taken": line.taken, "vacated": line.vacated}
            # Once the bucket is full again, having no record says the same.
            return [Put(key, body, version_of(record), ttl=max(line.full_in, 0) + 1)], place

        async with self._turns.at(key):
            with failing_closed("the rate limit's store"):
                return (await commit_all(self.state, [change]))[0]


def _from_format_1(old: OldRecord) -> list[Write]:
    (row,) = old.rows
    body = {"origin": float(row["full_at"]), "taken": 0, "vacated": []}
    return [Put(Key(KIND, digest(row["key"])), body, ttl=row["expires_at"] - time.time() + 1)]
