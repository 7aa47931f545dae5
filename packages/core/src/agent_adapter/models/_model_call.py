"""One model call under an `InstrumentedModel`: its context, hooks, cache, bill and events."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_adapter._context import ToolContext
from agent_adapter._logs import log_failure
from agent_adapter._messages import LLMRequest, LLMResponse, Usage
from agent_adapter._run_state import RunState
from agent_adapter._scope import Scope
from agent_adapter.errors import ErrorInfo, GuardrailBlocked, ModelError, ToolUsageError
from agent_adapter.hooks._dispatch import Phase
from agent_adapter.hooks._model_and_node import LLMInvocation
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import quick_id, quick_ids
from agent_adapter.tracing._events import EventType, make_event
from agent_adapter.tracing._sinks import emit, is_heard, joined_sink

from ._host_reply import read_reply
from ._key_fields import resolve_key_fields
from ._output import finalise_output
from ._sources import note_sources, with_sources

if TYPE_CHECKING:
    from agent_adapter.cache import LLMResponseCache
    from agent_adapter.cost import LedgerPort
    from agent_adapter.hooks import Hook
    from agent_adapter.state import StateStore
    from agent_adapter.tracing import EventSink

    from ._port import LLMPort

_log = logging.getLogger("agent_adapter.models")


class ModelHooks:
    """The hooks of each phase of a model call.

    Args:
        hooks: The hooks, in order.
    """

    def __init__(self, hooks: tuple[Hook, ...]) -> None:
        self.all = hooks
        self.before = Phase(hooks, "before_llm")
        self.after = Phase(hooks, "after_llm")
        self.on_error = Phase(hooks, "on_llm_error")
        self.on_end = Phase(hooks, "on_llm_end")
        self.screen_replies = any(hook.screens_replies for hook in hooks)


@dataclass(frozen=True, slots=True)
class Instruments:
    """What watches the calls of one model."""

    port: LLMPort | None
    """The model, or None if a framework calls it."""
    provider: str
    """The provider's name, such as "openai"."""
    model: str
    """The model's name."""
    hooks: ModelHooks
    """The hooks of each phase."""
    ledger: LedgerPort | None
    """Records the cost of each call."""
    cache: LLMResponseCache | None
    """Keeps its replies."""
    sink: EventSink | None
    """Gets the events."""
    ctx: ToolContext | None
    """The run and the caller."""
    caches_tool_calls: bool = False
    """Whether replies that call tools are cached too."""
    state: StateStore | None = None
    """The executor's state store, for hooks that count."""


class ModelCall(Scope):
    """One model call, from its `before_llm` hooks to its entry in the ledger.

    Args:
        instruments: What watches it.
        request: What the model is asked.
    """

    def __init__(self, instruments: Instruments, request: LLMRequest) -> None:
        current = CURRENT.get()
        outer = instruments.ctx or current or ToolContext()
        super().__init__(quick_id("llm_"), outer.run_id or quick_ids()[1], outer.scope)
        self.ctx = _context_inside(outer, instruments, self)
        self.inv = LLMInvocation(
            request, instruments.provider, request.model or instruments.model, self.ctx
        )
        self._port, self._cache = instruments.port, instruments.cache
        self._caches_tool_calls = instruments.caches_tool_calls
        self.hooks, self.ledger = instruments.hooks, self.ctx.ledger
        self._sink = self.ctx.sink if is_heard(self.ctx.sink) else None
        self._cache_key = ""
        self._reply: LLMResponse | None = None
        self.has_usage = True
        self._failed_usage: Usage | None = None
        self.inner_call: tuple[ModelCall, object] | None = None
        self._is_billed_inside = False
        self.extra_attempts: list[tuple[str, str, Usage]] = []
        self._started_at, self._began = time.time(), time.perf_counter()
        around = current and current.scope
        self.outer_call = around if isinstance(around, ModelCall) else None
        if self.outer_call is not None and self.outer_call.inv.request is request:
            self._leave_to(self.outer_call)

    def _leave_to(self, outer: ModelCall) -> None:
        """A model that is instrumented twice runs each hook, and is billed and traced, once."""
        own = [hook for hook in self.hooks.all if not any(hook is h for h in outer.hooks.all)]
        self.hooks = ModelHooks(tuple(own))
        self.ledger = None if self.ledger is outer.ctx.ledger else self.ledger
        self._sink = None if self._sink is outer.ctx.sink else self._sink

    async def begin(self) -> LLMResponse | None:
        """The reply of a hook or of the cache; None when the model has to be asked."""
        inv = self.inv
        self._emit(EventType.LLM_START)
        if self.hooks.before and (verdict := await self.hooks.before.first(inv)) is not None:
            return self._from_hook(verdict.value)
        if self._cache is not None and self._port is not None and inv.request.response_cache:
            fields = await resolve_key_fields(self._port.cache_key_fields(inv.request))
            self._cache_key = self._cache.key(
                inv.request,
                provider=inv.provider,
                model=inv.request.model or inv.model,
                fields=fields,
                owner=self.ctx.owner,
            )
            self._reply = await self._cache.get(self._cache_key)
            self._emit(EventType.CACHE_HIT if self._reply else EventType.CACHE_MISS, kind="llm")
        self.inv.was_sent = self._reply is None
        return self._reply

    def answered(self, reply: LLMResponse) -> LLMResponse:
        """Note the reply that the model gave, which is the one to bill.

        Args:
            reply: The model's reply.

        Raises:
            ToolUsageError: It is not an `LLMResponse`.
        """
        if not isinstance(reply, LLMResponse):
            raise ToolUsageError(
                f"model {self.inv.model!r} returned {type(reply).__name__}, not an LLMResponse: "
                "wrap a plain function in CallableModel"
            )
        self._reply = reply
        self.inv.billed = None if reply.cached else reply
        if self.inner_call is not None and self.inner_call[1] is reply:
            # A wrapper changed the request for an instrumented model, which has been charged.
            inner, own = self.inner_call[0], self.hooks.all
            self._is_billed_inside = inner.ledger is self.ledger
            if own and all(any(hook is theirs for theirs in inner.hooks.all) for hook in own):
                self.inv.billed = None
        reply = finalise_output(self.inv.request, reply)
        return reply if reply.latency_ms else reply.copy_with(latency_ms=self._elapsed_ms())

    async def recover(self, error: ModelError) -> LLMResponse:
        """Return the reply that an `on_llm_error` hook gives, or raise the error again.

        Args:
            error: Why the model failed.
        """
        self._failed_usage, self._cache_key = error.usage, ""
        if (verdict := await self.hooks.on_error.first(self.inv, error)) is None:
            raise error
        return self._from_hook(verdict.value)

    async def accept(self, reply: LLMResponse) -> LLMResponse:
        """Return a reply as the `after_llm` hooks leave it.

        Args:
            reply: The model's reply.
        """
        accepted = reply = with_sources(reply)
        note_sources(self.ctx, reply)
        if self.hooks.after:
            changed = await self.hooks.after.thread(self.inv, reply)
            accepted = reply if changed is reply else self._as_history_shows(changed, reply)
            accepted = with_sources(accepted, reply.message.untrusted)
        # A cached call would come back with the same id, and ask for its side effect again.
        is_cacheable = self._caches_tool_calls or not reply.tool_calls
        if self._cache is not None and self.inv.was_sent and is_cacheable:
            await self._cache.set(self._cache_key, reply)
        # No guard has read the reasoning.
        return accepted.copy_with(reasoning="") if self.hooks.screen_replies else accepted

    async def end(self, outcome: LLMResponse | BaseException) -> None:
        """Bill the call, and tell the sinks and the `on_llm_end` hooks.

        Args:
            outcome: The reply, or what ended the call.
        """
        error = ErrorInfo.from_exception(outcome) if isinstance(outcome, BaseException) else None
        if self.ledger is not None and (self.inv.was_sent or self._reply is not None):
            self._bill(self.ledger, error)
        if self.extra_attempts:
            self._bill_extra_attempts()
        if self._sink is not None:
            self._announce_end(outcome, error)
        if self.hooks.on_end:
            await self.hooks.on_end.notify(self.inv, outcome)
        if self.outer_call is not None:
            self.outer_call.inner_call = (self, outcome)

    def _from_hook(self, value: Any) -> LLMResponse:
        reply = read_reply(value, self.inv.provider, self.inv.model)
        return finalise_output(self.inv.request, reply)

    def _as_history_shows(self, changed: Any, original: LLMResponse) -> LLMResponse:
        """A hook's replacement, whose history message and parsed output say what its text says."""
        if isinstance(changed, str):
            changed = original.copy_with(text=changed)
        reply = read_reply(changed, original.provider, original.model)
        if (reply.text, reply.tool_calls) == (original.text, original.tool_calls):
            return reply
        message = reply.message.edited(reply.text, reply.tool_calls)
        if reply.text != original.text and reply.citations is original.citations:
            reply = reply.copy_with(citations=())  # they point into the old text
        parsed = None if reply.parsed is original.parsed else reply.parsed
        return finalise_output(self.inv.request, reply.copy_with(message=message, parsed=parsed))

    def _bill(self, ledger: LedgerPort, error: ErrorInfo | None) -> None:
        from agent_adapter.cost._entry import UNREPORTED, LedgerEntry

        if self._is_billed_inside:
            self.inv.cost_usd = 0.0
            return
        reply, inv, ctx = self._reply, self.inv, self.ctx
        usage = self._failed_usage if reply is None else self.inv.billed and reply.usage
        try:
            entry = LedgerEntry(
                run_id=ctx.run_id,
                call_id=self.id,
                kind="llm",
                stage=inv.request.stage,
                provider=reply.provider if reply else inv.provider,
                model=reply.model if reply else inv.model,
                latency_ms=self._elapsed_ms(),
                started_at=self._started_at,
                ended_at=time.time(),
                ok=error is None and reply is not None,
                error_kind=error.kind if error else "" if reply else ModelError.kind,
                cache_hit=reply is not None and reply.cached,
                thread_id=ctx.thread_id,
                owner=ctx.owner,
                metadata=inv.request.metadata | ({} if self.has_usage else UNREPORTED),
                **dict(usage or ()),
            )
            inv.cost_usd = (ledger.record(entry) or entry).cost_usd
        except Exception as failure:
            log_failure(_log, "the ledger", failure)

    def _bill_extra_attempts(self) -> None:
        from agent_adapter.cost._entry import LedgerEntry

        ctx, inv, now = self.ctx, self.inv, time.time()
        for number, (provider, model, usage) in enumerate(self.extra_attempts):
            entry = LedgerEntry(
                run_id=ctx.run_id,
                call_id=self.id,
                entry_id=f"{self.id}:{number}",
                kind="llm",
                stage=inv.request.stage,
                provider=provider,
                model=model,
                started_at=self._started_at,
                ended_at=now,
                thread_id=ctx.thread_id,
                owner=ctx.owner,
                metadata=inv.request.metadata,
                **dict(usage),
            )
            try:
                entry = entry if ctx.ledger is None else ctx.ledger.record(entry) or entry
            except Exception as failure:
                log_failure(_log, "the ledger", failure)
            inv.earlier_attempts += (entry,)

    def _announce_end(self, outcome: LLMResponse | BaseException, error: ErrorInfo | None) -> None:
        totals = {"latency_ms": self._elapsed_ms(), "cost_usd": self.inv.cost_usd}
        if isinstance(outcome, LLMResponse):
            self._emit(
                EventType.LLM_FINISH,
                provider=outcome.provider,
                model=outcome.model,
                usage=outcome.usage.model_dump(),
                cached=outcome.cached,
                finish_reason=outcome.finish_reason,
                text=outcome.text,
                **totals,
            )
        elif error is not None:
            if isinstance(outcome, GuardrailBlocked):
                self._emit(EventType.GUARDRAIL_BLOCKED, **{"reason": "", **error.details})
            kind = error.kind if isinstance(outcome, Exception) else "cancelled"
            self._emit(EventType.LLM_ERROR, error_kind=kind, **totals)

    def _emit(self, type: str, **data: Any) -> None:
        if self._sink is not None:
            inv = self.inv
            names = {"provider": inv.provider, "model": inv.model, "stage": inv.request.stage}
            emit(self._sink, make_event(type, self.ctx, **(names | data)))

    def _elapsed_ms(self) -> float:
        return (time.perf_counter() - self._began) * 1000


def bill_attempt(provider: str, model: str, usage: Usage) -> None:
    """Charge the current instrumented call for a billed attempt that is not its reply.

    Args:
        provider: The provider's name, such as "openai".
        model: The model's name.
        usage: The tokens that the provider bills.
    """
    call = (ctx := CURRENT.get()) and ctx.scope
    if isinstance(call, ModelCall):
        # The outermost layer of a model that is instrumented twice has the hooks.
        while call.outer_call is not None and call.outer_call.inv.request is call.inv.request:
            call = call.outer_call
        call.extra_attempts.append((provider, model, usage))


def is_billed(outcome: LLMResponse | ModelError) -> bool:
    """Whether an instrumented model inside the current call has charged for `outcome`.

    Args:
        outcome: A reply, or a model's error.
    """
    if (found := _calls_around(outcome)) is None:
        return False
    outer, inner = found
    # Given the outer call's very request, the inner one leaves its ledger and hooks to it.
    shares_a_hook = any(hook is own for hook in outer.hooks.all for own in inner.hooks.all)
    return inner.ledger is not None or shares_a_hook


def rewritten(original: LLMResponse, changed: LLMResponse) -> LLMResponse:
    """`changed`, which is not billed again if `original` has been.

    Args:
        original: The reply that a wrapped model gave.
        changed: What the wrapper made of it.
    """
    if (found := _calls_around(original)) is not None:
        found[0].inner_call = (found[1], changed)
    return changed


def _calls_around(outcome: object) -> tuple[ModelCall, ModelCall] | None:
    """The current instrumented call, and the one inside it that ended with `outcome`."""
    call = (ctx := CURRENT.get()) and ctx.scope
    if (
        isinstance(call, ModelCall)
        and call.inner_call is not None
        and call.inner_call[1] is outcome
    ):
        return call, call.inner_call[0]
    return None


def _context_inside(outer: ToolContext, instruments: Instruments, call: ModelCall) -> ToolContext:
    is_same_run = outer.run_id and outer.run.key in (None, (outer.owner, outer.run_id))
    return ToolContext(
        run_id=call.run_id,
        call_id=call.id,
        state=outer.state,
        extras=outer.extras,
        thread_id=outer.thread_id,
        cache=outer.cache,
        user_id=outer.user_id,
        principal=outer.principal,
        parent_call_id=outer.call_id,
        ledger=instruments.ledger if outer.ledger is None else outer.ledger,
        sink=joined_sink(instruments.sink, outer.sink),
        run=outer.run if is_same_run else RunState(),
        store=instruments.state or outer.store,
        scope=call,
    )
