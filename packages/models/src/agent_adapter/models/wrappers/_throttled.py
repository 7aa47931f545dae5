"""A model that limits how many calls run at once, and how often one starts."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import (
    Gate,
    checks_types,
    require_amount,
    require_count,
    reset_after_fork,
)
from agent_adapter.authoring.models import closing_stream, compression_of
from agent_adapter.errors import ConfigError
from agent_adapter.models import LLMPort, StreamDone, StreamEvent
from agent_adapter.models.base._compressed import compresses_first, generate_compressed

from ._wrapping import Wrapper


@checks_types
class ThrottledModel(Wrapper):
    """Makes calls wait their turn. The limits hold over all its users, threads and event loops.

    Args:
        model: The model to ask.
        max_concurrency: How many calls may run at once; a stream counts until it ends.
        min_interval: The seconds from the start of one call to the start of the next.
        clock: Gives the time in seconds.
        sleep: Waits for a number of seconds.

    Raises:
        ConfigError: It is given neither limit.
    """

    def __init__(
        self,
        model: LLMPort,
        *,
        max_concurrency: int | None = None,
        min_interval: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
    ) -> None:
        super().__init__(model)
        self._interval = require_amount("min_interval", min_interval, allow_zero=True)
        if max_concurrency is not None:
            require_count("max_concurrency", max_concurrency)
        elif not min_interval:
            raise ConfigError("ThrottledModel needs max_concurrency, min_interval or both")
        self._size = max_concurrency
        self._clock = clock
        self._sleep = sleep
        self._next_start = -math.inf
        reset_after_fork(self)

    def _reset(self) -> None:
        self._places = None if self._size is None else Gate(self._size)
        self._turnstile = Gate(1)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply, once it is this call's turn."""
        # Before taking a place: the policy may ask this same model for a summary.
        if compression_of(request) is not None:
            return await generate_compressed(self, request)
        async with self._turn():
            return await self.models[0].generate(request)

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces, once it is this call's turn."""
        done = None
        async with self._turn(), closing_stream(self.models[0].stream(request)) as events:
            async for event in events:
                if isinstance(event, StreamDone):
                    done = event
                else:
                    yield event
        if done is not None:  # after the place is free, since a reader may stop here
            yield done

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        places = self._places
        if places is not None:
            await places.acquire()
        try:
            if self._interval:
                await self._keep_interval()
            yield
        finally:
            if places is not None:
                places.release()

    async def _keep_interval(self) -> None:
        # One waiter at a time, so a cancelled one leaves no gap.
        await self._turnstile.acquire()
        try:
            if (wait := self._next_start - self._clock()) > 0:
                await self._sleep(wait)
            self._next_start = max(self._next_start, self._clock()) + self._interval
        finally:
            self._turnstile.release()
