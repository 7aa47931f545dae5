"""Spacing calls out."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from agent_adapter.authoring import checks_types, require_methods
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.hooks import Hook, LLMInvocation, ToolInvocation
from agent_adapter.runtime import uncancelled
from agent_adapter.state import MemoryStateStore, failing_closed

from ._homes import Homes
from ._rate_store import Rate, RateLimitStore, StateRateLimitStore


@checks_types
class RateLimitHook(Hook):
    """Delays tool calls by their `kind`, and model calls by "llm"; other kinds never wait.

    All the hooks on one store that give a kind the same rate are one limit. If the store fails,
    the call stops.

    Args:
        per_kind: The rate of each kind.
        clock: Seconds, on any scale. A shared store has a clock of its own.
        sleep: Waits for some seconds.
        store: By default the executor's state store, and without one this hook's memory.

    Raises:
        ConfigError: `per_kind` does not give a `Rate` for each kind.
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
            raise ConfigError('per_kind must hold a Rate for each kind: {"tool": Rate(10, 1.0)}')
        self._rates = dict(per_kind)
        self._sleep = sleep
        require_methods("store", store, "take")
        self._homes: Homes[RateLimitStore] = (
            Homes(StateRateLimitStore(MemoryStateStore(clock=clock)), StateRateLimitStore)
            if store is None
            else Homes(store, None)
        )

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if inv.spec.kind in self._rates:
            await self._wait(inv, inv.spec.kind)

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        if "llm" in self._rates:
            await self._wait(inv, "llm")

    async def _wait(self, inv: ToolInvocation | LLMInvocation, kind: str) -> None:
        store, rate = self._homes.of(inv.ctx), self._rates[kind]
        key = f"{kind}:{rate.calls}/{float(rate.per)}"
        # A call takes one turn, even if it is edited or two hooks name its bucket.
        bucket = (RateLimitHook, id(getattr(store, "state", store)), key)
        if bucket in inv.scratch:
            return
        if isinstance(store, StateRateLimitStore):
            await self._queue(store, key, rate)
        else:
            with failing_closed("the rate limit's store"):
                wait_s = await store.take(key, rate)
            if wait_s > 0:
                await self._sleep(wait_s)
        inv.scratch[bucket] = True

    async def _queue(self, store: StateRateLimitStore, key: str, rate: Rate) -> None:
        place = await store.join(key, rate)
        if place.wait_s > 0:
            try:
                await self._sleep(place.wait_s)
            except asyncio.CancelledError:
                with suppress(AdapterError):  # the turn then goes unused
                    await uncancelled(store.leave(key, rate, place))
                raise
