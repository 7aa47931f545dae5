"""A model that asks again after a passing failure."""

from __future__ import annotations

import asyncio
import itertools
import random
from collections.abc import AsyncIterator, Awaitable, Callable

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types, require_amount, require_count
from agent_adapter.authoring.models import closing_stream, compression_of
from agent_adapter.errors import ModelError
from agent_adapter.models import LLMPort, StreamEvent
from agent_adapter.models.base._compressed import compresses_first, generate_compressed

from ._wrapping import Wrapper, bill_discarded, checked_errors

_MAX_DOUBLINGS = 60


@checks_types
class RetryingModel(Wrapper):
    """Asks `model` again after a `retryable` error, and raises the last attempt's error.

    Args:
        model: The model to ask.
        attempts: How many times to ask, the first included.
        base_delay: The seconds before the first retry; they double, less up to half at random.
        max_delay: The longest wait. An error whose `retry_after` is longer is raised at once.
        retry_on: More errors to retry, such as `ModelOutputInvalid`.
        sleep: Waits for a number of seconds.
        rng: Gives a number from 0 to 1.
    """

    def __init__(
        self,
        model: LLMPort,
        *,
        attempts: int = 3,
        base_delay: float = 0.5,
        max_delay: float = 60.0,
        retry_on: type[ModelError] | tuple[type[ModelError], ...] = (),
        sleep: Callable[[float], Awaitable[object]] = asyncio.sleep,
        rng: Callable[[], float] = random.random,
    ) -> None:
        super().__init__(model)
        self._attempts = require_count("attempts", attempts)
        self._base_delay = require_amount("base_delay", base_delay, allow_zero=True)
        self._max_delay = require_amount("max_delay", max_delay, allow_zero=True)
        self._retry_on = checked_errors("retry_on", retry_on)
        self._sleep = sleep
        self._rng = rng

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The first reply."""
        if compression_of(request) is not None:  # once, not for each attempt
            return await generate_compressed(self, request)
        attempt = 0
        while True:
            attempt += 1
            try:
                return await self.models[0].generate(request)
            except ModelError as error:
                await self._wait_or_raise(attempt, error)

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The first stream that starts; an error after more than reasoning is raised."""
        for attempt in itertools.count(1):
            started = False
            try:
                async with closing_stream(self.models[0].stream(request)) as events:
                    async for event in events:
                        started |= event.type != "reasoning"
                        yield event
                return
            except ModelError as error:
                if started:
                    raise
                await self._wait_or_raise(attempt, error)

    async def _wait_or_raise(self, attempt: int, error: ModelError) -> None:
        asked_for = error.retry_after or 0.0
        may_pass = error.retryable or isinstance(error, self._retry_on)
        if not may_pass or attempt >= self._attempts or asked_for > self._max_delay:
            raise error
        bill_discarded(error)
        backoff = min(self._base_delay * 2 ** min(attempt - 1, _MAX_DOUBLINGS), self._max_delay)
        await self._sleep(max(asked_for, backoff * (1 - self._rng() / 2)))
