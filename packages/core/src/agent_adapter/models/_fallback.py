"""A model that turns to the next one when a provider fails."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import (
    ConfigError,
    ModelError,
    ModelRateLimited,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.runtime import current_context
from agent_adapter.tracing import EventSink, EventType, emit, make_event

from ._port import LLMPort, StreamEvent
from ._streams import closing_stream

DEFAULT_FALL_ON: tuple[type[ModelError], ...] = (ModelRateLimited, ModelUnavailable, ModelTimeout)
"""The failures that say nothing about the request itself."""


class FallbackModel:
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
        fall_on: tuple[type[ModelError], ...] = DEFAULT_FALL_ON,
        sink: EventSink | None = None,
    ) -> None:
        if isinstance(models, str) or not isinstance(models, Sequence) or not models:
            raise ConfigError("FallbackModel takes a list of one or more models")
        for model in models:
            if not isinstance(model, LLMPort):
                raise ConfigError(
                    f"FallbackModel takes model ports, got {type(model).__name__}: "
                    "wrap a function in CallableModel, and pass a name to load_model"
                )
        kinds = tuple(fall_on) if isinstance(fall_on, list | tuple | set) else (fall_on,)
        if not all(isinstance(kind, type) and issubclass(kind, ModelError) for kind in kinds):
            raise ConfigError(f"fall_on takes ModelError classes, got {fall_on!r}")
        self.models = tuple(models)
        self.provider: str = getattr(models[0], "provider", "")
        self.model = _name(models[0])
        self._fall_on = kinds
        self._sink = sink

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply of the first model that gives one."""
        for position, model in enumerate(self.models[:-1]):
            try:
                return await model.generate(request)
            except self._fall_on as error:
                request = self._fall_back(position, request, error)
        return await self.models[-1].generate(request)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The first stream that starts; an error after its first event is raised."""
        for position, model in enumerate(self.models):
            started = False
            try:
                async with closing_stream(model.stream(request)) as events:
                    async for event in events:
                        started = True
                        yield event
                return
            except self._fall_on as error:
                if started or position == len(self.models) - 1:
                    raise
                request = self._fall_back(position, request, error)

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The fields of every model, since any of them may answer."""
        return {"models": [dict(model.cache_key_fields(request)) for model in self.models]}

    def _fall_back(self, position: int, request: LLMRequest, error: ModelError) -> LLMRequest:
        ctx = current_context()
        event = make_event(
            EventType.LLM_FALLBACK,
            ctx,
            from_model=request.model or _name(self.models[position]),
            to_model=_name(self.models[position + 1]),
            error_kind=error.kind,
        )
        emit(ctx.sink if self._sink is None and ctx is not None else self._sink, event)
        return request._with(model=None)


def _name(model: LLMPort) -> str:
    name = getattr(model, "model", None)
    return name if isinstance(name, str) else type(model).__name__
