"""A model with hooks, a response cache, ledger entries and events."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from agent_adapter._checks import require_methods
from agent_adapter._context import ToolContext
from agent_adapter._messages import LLMRequest, LLMResponse
from agent_adapter.errors import ConfigError, ModelError, ModelUnavailable
from agent_adapter.hooks._dispatch import checked_hooks
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import new_run_id
from agent_adapter.tracing._sinks import joined_sink

from ._compression import compression_of
from ._model_call import Instruments, ModelCall, ModelHooks
from ._port import LLMPort, StreamDone, StreamEvent
from ._reply import response_events
from ._streams import closing_stream

if TYPE_CHECKING:
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.hooks import Hook
    from agent_adapter.state import StateStore
    from agent_adapter.tracing import EventSink

T = TypeVar("T")


def port_name(port: LLMPort) -> tuple[str, str]:
    """The provider and the model that a port says it is.

    Args:
        port: Any model port.
    """
    provider, model = getattr(port, "provider", None), getattr(port, "model", None)
    return (
        provider if isinstance(provider, str) else "",
        model if isinstance(model, str) else type(port).__name__,
    )


def cut_short(port: LLMPort) -> ModelUnavailable:
    """Return the error for a stream that ended without its `StreamDone`.

    Args:
        port: Any model port.
    """
    provider, model = port_name(port)
    message = f"the stream of model {model!r} ended without its StreamDone"
    return ModelUnavailable(message, provider=provider, model=model)


class InstrumentedModel:
    """A model under hooks, a ledger and a sink. `executor.model(model)` makes one.

    Args:
        model: Any model port.
        hooks: The hooks, in order.
        ledger: Records the cost of each call.
        cache: Keeps each caller's replies.
        cache_ttl: For how many seconds it keeps them.
        sink: Gets the events.
        namespace: Keeps these keys apart from others in a shared cache.
        ctx: The run that its calls join; by default, the current one.
        cache_tool_calls: Whether replies that call tools are cached too.
        state: The executor's state store, for hooks that count.

    Raises:
        ConfigError: `model` is not a model port, or `cache_ttl` has no cache.
    """

    def __init__(
        self,
        model: LLMPort,
        *,
        hooks: Sequence[Hook] = (),
        ledger: LedgerPort | None = None,
        cache: CachePort | None = None,
        cache_ttl: float | None = None,
        sink: EventSink | None = None,
        namespace: str = "aa",
        ctx: ToolContext | None = None,
        cache_tool_calls: bool = False,
        state: StateStore | None = None,
    ) -> None:
        if isinstance(model, type) or not callable(getattr(model, "generate", None)):
            raise ConfigError(
                f"expected a model port, got {type(model).__name__}: wrap a function in "
                "CallableModel, and pass a name to load_model"
            )
        replies = None
        if cache is not None:
            from agent_adapter.cache import LLMResponseCache

            replies = LLMResponseCache(cache, namespace=namespace, ttl=cache_ttl)
        elif cache_ttl is not None:
            raise ConfigError("cache_ttl needs a cache: pass cache=MemoryCache() to the executor")
        self.provider, self.model = port_name(model)
        self._port = model
        self._instruments = Instruments(
            port=model,
            provider=self.provider,
            model=self.model,
            hooks=ModelHooks(checked_hooks(hooks)),
            ledger=require_methods("ledger", ledger, "record"),
            cache=replies,
            sink=sink,
            ctx=ctx,
            caches_tool_calls=cache_tool_calls,
            state=state,
        )

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The reply to `request`."""
        if (policy := compression_of(request)) is not None:
            compressed: LLMResponse = await _inside(self._run(), policy.generate(self, request))
            return compressed
        call = ModelCall(self._instruments, request)
        token = CURRENT.set(call.ctx)
        try:
            if (reply := await call.begin()) is None:
                try:
                    reply = call.answered(await self._port.generate(call.inv.request))
                except ModelError as error:
                    reply = await call.recover(error)
            reply = await call.accept(reply)
        except BaseException as error:
            await call.end(error)
            raise
        else:
            await call.end(reply)
            return reply
        finally:
            CURRENT.reset(token)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The reply in pieces. `after_llm` hooks see it after its pieces, before `StreamDone`.

        Under a hook that `screens_replies`, nothing comes until the whole reply has passed.
        """
        if (policy := compression_of(request)) is not None:
            run = self._run()
            async with closing_stream(policy.stream(self, request)) as pieces:
                while piece := await _inside(run, anext(pieces, None)):
                    yield piece
            return
        call, has_streamed = ModelCall(self._instruments, request), False
        try:
            if (reply := await _inside(call.ctx, call.begin())) is None:
                try:
                    async with closing_stream(self._port.stream(call.inv.request)) as events:
                        while event := await _inside(call.ctx, anext(events, None)):
                            if isinstance(event, StreamDone):
                                reply = call.answered(event.response)
                            elif not self._instruments.hooks.screen_replies:
                                has_streamed |= event.type != "reasoning"
                                yield event
                    if reply is None:
                        raise cut_short(self._port)
                except ModelError as error:
                    reply = await _inside(call.ctx, call.recover(error))
            reply = await _inside(call.ctx, call.accept(reply))
        except BaseException as error:
            await _inside(call.ctx, call.end(error))
            raise
        await _inside(call.ctx, call.end(reply))
        for last in (
            [StreamDone(response=reply)] if has_streamed else response_events(request, reply)
        ):
            yield last

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Those of the wrapped model."""
        return self._port.cache_key_fields(request)

    def _run(self) -> ToolContext:
        """The context for compression, whose summaries are billed in this model's run."""
        own = self._instruments
        outer = own.ctx or CURRENT.get() or ToolContext()
        return replace(
            outer,
            run_id=outer.run_id or new_run_id(),
            ledger=own.ledger if outer.ledger is None else outer.ledger,
            sink=joined_sink(own.sink, outer.sink),
        )


async def _inside(ctx: ToolContext, step: Awaitable[T]) -> T:
    # Set for each step: across a `yield` the variable would leak into the stream's reader.
    token = CURRENT.set(ctx)
    try:
        return await step
    finally:
        CURRENT.reset(token)
