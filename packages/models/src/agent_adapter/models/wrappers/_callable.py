"""A model made from a plain function."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from inspect import isawaitable
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types, is_control_flow, log_failure
from agent_adapter.authoring.models import (
    HostResult,
    closing_stream,
    compression_of,
    read_reply,
    response_events,
)
from agent_adapter.errors import (
    AdapterError,
    ConfigError,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.models import (
    PartialOutput,
    ReasoningDelta,
    StreamDone,
    StreamEvent,
    TextDelta,
    ToolCallDelta,
    finalise_output,
)
from agent_adapter.models.base._assembler import StreamAssembler
from agent_adapter.models.base._compressed import compresses_first, generate_compressed
from agent_adapter.models.base._http_errors import model_error
from agent_adapter.models.base._unicode import well_formed_reply
from agent_adapter.models.base._usage import host_usage
from agent_adapter.runtime import call_off_loop, in_thread, is_async_callable, new_id

_log = logging.getLogger("agent_adapter.models")
_UNNAMED = "host"
_END = object()
_Pieces = AsyncIterator[StreamEvent | str] | Iterable[StreamEvent | str]


@checks_types
class CallableModel:
    """A model that calls `fn(request)`; a sync function runs in a thread.

    Args:
        fn: Returns the reply's text, an `LLMResponse`, or a mapping with any of `text`,
            `tool_calls`, `usage`, `finish_reason` and `parsed`.
        provider: The provider's name in the ledger.
        model: The model's name in the ledger, the price table and the response cache.
        stream_fn: A generator function, sync or async, of text or stream events. Without one, a
            stream is the whole reply of `fn`.

    Raises:
        ConfigError: `fn` or `stream_fn` cannot be called.
    """

    def __init__(
        self,
        fn: Callable[[LLMRequest], Awaitable[HostResult] | HostResult],
        *,
        provider: str = "callable",
        model: str = _UNNAMED,
        stream_fn: Callable[[LLMRequest], _Pieces] | None = None,
    ) -> None:
        if not callable(fn) or not (stream_fn is None or callable(stream_fn)):
            raise ConfigError("CallableModel's fn and stream_fn are functions of one LLMRequest")
        self.provider = provider
        self.model = model
        self._fn = fn
        self._is_async = is_async_callable(fn)
        self._stream_fn = stream_fn
        # Two unnamed functions must not answer for each other from the response cache.
        self._instance = new_id() if model == _UNNAMED else ""

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The function's reply; a foreign exception becomes a `ModelError` without its text."""
        if compression_of(request) is not None:
            return await generate_compressed(self, request)
        model = request.model or self.model
        try:
            pending: Any = self._fn(request) if self._is_async else call_off_loop(self._fn, request)
            reply = await pending
        except Exception as error:
            if isinstance(error, AdapterError) or is_control_flow(error):
                raise
            raise self._hide(error, model) from error
        response = well_formed_reply(read_reply(reply, self.provider, model, host_usage))
        return response if request.output_schema is None else finalise_output(request, response)

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces, ending with `StreamDone` even if `stream_fn` sends none."""
        if self._stream_fn is None:
            for event in response_events(request, await self.generate(request)):
                yield event
            return
        model = request.model or self.model
        assembler, response = StreamAssembler(request), None
        async with closing_stream(self._pieces(self._stream_fn, request, model)) as pieces:
            async for piece in pieces:
                if isinstance(piece, StreamDone):
                    response = well_formed_reply(piece.response)
                    break
                for event in self._assemble(assembler, piece, model):
                    yield event
        response = response or assembler.response(provider=self.provider, model=model)
        yield StreamDone(response=finalise_output(request, response))

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The names of the provider and the model."""
        model = request.model or self.model
        return {"provider": self.provider, "model": model, "instance": self._instance}

    async def _pieces(
        self, stream_fn: Callable[[LLMRequest], Any], request: LLMRequest, model: str
    ) -> AsyncIterator[Any]:
        try:
            source = await in_thread(stream_fn, request)
            source = await source if isawaitable(source) else source
            if hasattr(source, "__aiter__"):
                async with closing_stream(source):
                    async for piece in source:
                        yield piece
            else:
                source = iter(source)
                while (piece := await in_thread(next, source, _END)) is not _END:
                    yield piece
        except Exception as error:
            if isinstance(error, AdapterError) or is_control_flow(error):
                raise
            raise self._hide(error, model) from error

    def _assemble(self, assembler: StreamAssembler, piece: Any, model: str) -> list[StreamEvent]:
        match piece:
            case str(text) | TextDelta(text=text):
                return assembler.add_text(text)
            case ReasoningDelta(text=text):
                return assembler.add_reasoning(text)
            case ToolCallDelta(index=index, id=call_id, name=name, arguments_delta=arguments):
                return assembler.add_call(index=index, id=call_id, name=name, arguments=arguments)
            case PartialOutput():
                return assembler.add_partial(piece)
        raise ModelError(
            f"the stream_fn of model {model!r} yielded {type(piece).__name__}: "
            "yield text, TextDelta, ReasoningDelta, ToolCallDelta, PartialOutput or StreamDone",
            provider=self.provider,
            model=model,
        )

    def _hide(self, error: Exception, model: str) -> ModelError:
        log_failure(_log, f"the function of model {model!r}", error)
        names = " ".join(base.__name__ for base in type(error).__mro__)
        what = f"its function raised {type(error).__name__}"
        # Vendor SDKs share these shapes, so a wrapped one falls back and retries as a port does.
        response = getattr(error, "response", None)
        status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
        if isinstance(status, int):
            headers = getattr(response, "headers", None)
            code = str(getattr(error, "code", ""))
            return model_error(
                status, what, provider=self.provider, model=model, code=code, headers=headers
            )
        kind = ModelError
        if "Timeout" in names:
            kind = ModelTimeout
        elif "ConnectionError" in names or "ConnectError" in names:
            kind = ModelUnavailable
        return kind(f"model {model!r} failed: {what}", provider=self.provider, model=model)
