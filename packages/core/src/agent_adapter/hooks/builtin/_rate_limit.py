"""Spacing calls out."""

from __future__ import annotations

import asyncio
import threading
import time
from bisect import bisect_left, insort
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from agent_adapter._checks import require_amount, require_count, require_methods
from agent_adapter.errors import ConfigError
from agent_adapter.runtime._fork import reset_after_fork

from .._hook import Hook
from .._invocations import LLMInvocation, ToolInvocation


@dataclass(frozen=True, slots=True)
class Rate:
    """`calls` calls for every `per` seconds; after a pause, that many may start at once."""

    calls: int
    per: float

    def __post_init__(self) -> None:
        require_count("Rate.calls", self.calls)
        require_amount("Rate.per", self.per)


class RateLimitStore(Protocol):
    """Token buckets that workers share."""

    async def take(self, key: str, rate: Rate, /) -> float:
        """Atomically take the next turn in the bucket `key`; returns the seconds until it."""


class _Schedule:
    """A token bucket, kept as numbered places in a line so that each waiter sleeps only once."""

    def __init__(self, rate: Rate, clock: Callable[[], float]) -> None:
        self._burst = rate.calls
        self._gap = rate.per / rate.calls
        self._clock = clock
        self._origin = clock()  # when the bucket was last full
        self._first = 0  # the place that was next then
        self._next = 0
        self._vacated: list[int] = []
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def take(self) -> tuple[int, float]:
        """The earliest free place, and the seconds until its turn."""
        with self._lock:
            now = self._clock()
            if now >= self._origin + (self._next - self._first) * self._gap:
                self._origin, self._first = now, self._next
            # A place whose turn has passed would start too close to the one behind it.
            del self._vacated[: bisect_left(self._vacated, now, key=self._turn)]
            if self._vacated:
                place = self._vacated.pop(0)
            else:
                place = self._next
                self._next += 1
            return place, self._turn(place) - now

    def give_back(self, place: int) -> None:
        with self._lock:
            if place >= self._first:
                insort(self._vacated, place)
            while self._vacated and self._vacated[-1] == self._next - 1:
                self._next = self._vacated.pop()

    def _turn(self, place: int) -> float:
        return self._origin + (place - self._first - self._burst + 1) * self._gap


class RateLimitHook(Hook):
    """Delays tool calls by their `kind`, and model calls by "llm"; other kinds never wait.

    One hook is one limit for all the executors, threads and event loops that share it. With a
    `store`, so are all the hooks that give a kind the same rate; if it fails, the call stops.
    """

    meters_frameworks = True

    def __init__(
        self,
        per_kind: Mapping[str, Rate],
        *,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
        store: RateLimitStore | None = None,
    ) -> None:
        is_mapping = isinstance(per_kind, Mapping)
        if not is_mapping or not all(isinstance(rate, Rate) for rate in per_kind.values()):
            raise ConfigError('RateLimitHook takes a Rate for each kind: {"tool": Rate(10, 1.0)}')
        self._schedules = {kind: _Schedule(rate, clock) for kind, rate in per_kind.items()}
        self._rates = dict(per_kind)
        self._sleep = sleep
        self._store = require_methods("store", store, "take")

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if inv.spec.kind in self._rates and self not in inv.scratch:
            await self._wait(inv.spec.kind)
            inv.scratch[self] = True

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if "llm" in self._rates:
            await self._wait("llm")

    async def _wait(self, kind: str) -> None:
        if self._store is not None:
            rate = self._rates[kind]
            key = f"{kind}:{rate.calls}/{float(rate.per)}"
            if (delay := await self._store.take(key, rate)) > 0:
                await self._sleep(delay)
            return
        schedule = self._schedules[kind]
        place, delay = schedule.take()
        if delay > 0:
            try:
                await self._sleep(delay)
            except BaseException:
                schedule.give_back(place)
                raise
