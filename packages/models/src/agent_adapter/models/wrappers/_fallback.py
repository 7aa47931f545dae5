"""A model that turns to the next one when a provider fails."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types
from agent_adapter.authoring.models import closing_stream, port_name
from agent_adapter.errors import (
    ConfigError,
    ModelError,
    ModelRateLimited,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.models import LLMPort, StreamEvent
from agent_adapter.runtime import current_context
from agent_adapter.tracing import EventSink, EventType, emit, make_event

from ._wrapping import Wrapper, bill_discarded, checked_errors

DEFAULT_FALL_ON: tuple[type[ModelError], ...] = (ModelRateLimited, ModelUnavailable, ModelTimeout)
"""The failures that say nothing about the request itself."""


class Succession(Wrapper):
    """Models that are asked one after another.

    Args:
        models: The models, in the order in which they are asked.
        setting: The name of the argument that gave `errors`, for a message.
        errors: The classes of error after which the next one is asked.
        sink: Gets the events.

    Raises:
        ConfigError: There is no model.
    """

    def __init__(
        self, models: Sequence[LLMPort], setting: str, errors: object, sink: EventSink | None
    ) -> None:
        if isinstance(models, str) or not isinstance(models, Sequence) or not models:
            raise ConfigError(f"{type(self).__name__} takes a list of one or more models")
        super().__init__(*models)
        self._errors = checked_errors(setting, errors)
        self._sink = sink

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The fields of every model, since any of them may answer."""
        return {"models": [dict(model.cache_key_fields(request)) for model in self.models]}

    def _move_on(self, position: int, request: LLMRequest, why: str) -> LLMRequest:
        ctx = current_context()
        event = make_event(
            EventType.LLM_FALLBACK,
            ctx,
            from_model=request.model or port_name(self.models[position])[1],
            to_model=port_name(self.models[position + 1])[1],
            error_kind=why,
        )
        emit(ctx.sink if self._sink is None and ctx is not None else self._sink, event)
        return request.copy_with(model=None)


@checks_types
class FallbackModel(Succession):
    """Asks `models` in order until one answers; the last one's error is raised.

    The reply names the model that answered. `LLMRequest.model` applies to the first alone.

    Args:
        models: The models, best first.
        fall_on: The errors after which the next model is asked.
        sink: Receives the `llm.fallback` events, in place of the current context's sink.
    """

    def __init__(
        self,
        models: Sequence[LLMPort],
        *,
        fall_on: type[ModelError] | tuple[type[ModelError], ...] = DEFAULT_FALL_ON,
        sink: EventSink | None = None,
    ) -> None:
        super().__init__(models, "fall_on", fall_on, sink)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply of the first model that gives one."""
        for position, model in enumerate(self.models[:-1]):
            try:
                return await model.generate(request)
            except self._errors as error:
                request = self._fall_back(position, request, error)
        return await self.models[-1].generate(request)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The first stream that starts; an error after more than reasoning is raised."""
        for position, model in enumerate(self.models):
            started = False
            try:
                async with closing_stream(model.stream(request)) as events:
                    async for event in events:
                        started |= event.type != "reasoning"
                        yield event
                return
            except self._errors as error:
                if started or position == len(self.models) - 1:
                    raise
                request = self._fall_back(position, request, error)

    def _fall_back(self, position: int, request: LLMRequest, error: ModelError) -> LLMRequest:
        bill_discarded(error)
        return self._move_on(position, request, error.kind)
