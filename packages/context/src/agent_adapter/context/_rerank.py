"""Rerankers: the port, and one made from a function."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field

from agent_adapter import LedgerEntry, ToolContext, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.cost import LedgerPort
from agent_adapter.errors import ErrorInfo, ModelError, ModelOutputInvalid, ModelTimeout
from agent_adapter.runtime import call_off_loop, current_context, new_id
from agent_adapter.tracing import EventSink, EventType, emit, make_event

from . import _checks
from ._invariants import log


class RerankResult(BaseModel):
    """A score for each text, in the order of the texts, and what the call used."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scores: tuple[float, ...]
    """The scores. A higher one is more relevant."""
    model: str = ""
    """The model that gave them."""
    usage: Usage = Field(default_factory=Usage)
    """The tokens that it billed."""


_Reply = RerankResult | Sequence[float]
RerankFn = Callable[[str, list[str]], _Reply | Awaitable[_Reply]]


@runtime_checkable
class RerankerPort(Protocol):
    """A model that judges how well texts answer a query."""

    async def rerank(self, query: str, texts: Sequence[str], /) -> RerankResult:
        """The texts' scores; a failure is a `ModelError`.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """


def numbers(scores: Iterable[float], expected: int) -> list[float]:
    try:
        values = [float(score) for score in scores]
    except (TypeError, ValueError):
        raise ModelOutputInvalid("scores must be a list of numbers") from None
    if len(values) != expected or not all(map(math.isfinite, values)):
        raise ModelOutputInvalid(f"expected a finite score for each of {expected} texts")
    return values


@checks_types
class CallableReranker:
    """A reranker from a function, billed and traced like a model call.

    Args:
        fn: Gets `(query, texts)`, and returns scores or a `RerankResult`; sync or async.
        provider: The provider's name in the ledger.
        model: The model's name in the ledger and the price table.
        timeout_s: The seconds for each call.
        stage: The name of this step in the ledger.
        ledger: Records its cost; by default, the current context's.
        sink: Gets its events; by default, the current context's.
    """

    def __init__(
        self,
        fn: RerankFn,
        *,
        provider: str = "callable",
        model: str = "host",
        timeout_s: float | None = None,
        stage: str = "compress",
        ledger: LedgerPort | None = None,
        sink: EventSink | None = None,
    ) -> None:
        self._fn = _checks.function("fn", fn)
        self._timeout_s = _checks.seconds("timeout_s", timeout_s)
        self.provider, self.model = provider, model
        self._stage, self._ledger, self._sink = stage, ledger, sink

    async def rerank(self, query: str, texts: Sequence[str], /) -> RerankResult:
        """The function's scores.

        Args:
            query: What the texts are scored against.
            texts: The texts, in order.
        """
        if not texts:
            return RerankResult(scores=(), model=self.model)
        outer = current_context() or ToolContext()
        ctx = replace(
            outer,
            run_id=outer.run_id or new_id(),
            call_id=new_id(),
            parent_call_id=outer.call_id,
            ledger=outer.ledger if self._ledger is None else self._ledger,
            sink=outer.sink if self._sink is None else self._sink,
        )
        self._emit(EventType.LLM_START, ctx)
        started_at = time.time()
        try:
            result = await self._ask(query, list(texts))
        except BaseException as error:
            is_failure = isinstance(error, Exception)
            kind = ErrorInfo.from_exception(error).kind if is_failure else "cancelled"
            totals = self._bill(ctx, started_at, self.model, Usage(), kind)
            self._emit(EventType.LLM_ERROR, ctx, error_kind=kind, **totals)
            raise
        totals = self._bill(ctx, started_at, result.model, result.usage, "")
        self._emit(EventType.LLM_FINISH, ctx, usage=result.usage.model_dump(), **totals)
        return result

    async def _ask(self, query: str, texts: list[str]) -> RerankResult:
        try:
            async with asyncio.timeout(self._timeout_s):
                reply: _Reply = await call_off_loop(self._fn, query, texts)
        except ModelError:
            raise
        except Exception as error:
            kind = ModelTimeout if isinstance(error, TimeoutError) else ModelError
            message = f"reranker {self.model!r} failed with {type(error).__name__}"
            raise kind(message, provider=self.provider, model=self.model) from error
        if not isinstance(reply, RerankResult):
            return RerankResult(scores=tuple(numbers(reply, len(texts))), model=self.model)
        numbers(reply.scores, len(texts))
        return reply.model_copy(update={"model": reply.model or self.model})

    def _bill(
        self, ctx: ToolContext, started_at: float, model: str, usage: Usage, error_kind: str
    ) -> dict[str, Any]:
        ended_at = time.time()
        entry = LedgerEntry(
            run_id=ctx.run_id,
            call_id=ctx.call_id,
            kind="llm",
            stage=self._stage,
            provider=self.provider,
            model=model,
            latency_ms=(ended_at - started_at) * 1000,
            started_at=started_at,
            ended_at=ended_at,
            ok=not error_kind,
            error_kind=error_kind,
            thread_id=ctx.thread_id,
            owner=ctx.owner,
            **dict(usage),
        )
        if ctx.ledger is not None:
            try:
                entry = ctx.ledger.record(entry)
            except Exception as error:
                log.warning("the ledger failed with %s", type(error).__name__)
        return {"latency_ms": entry.latency_ms, "cost_usd": entry.cost_usd}

    def _emit(self, type: str, ctx: ToolContext, **data: Any) -> None:
        data |= {"provider": self.provider, "model": self.model, "stage": self._stage}
        emit(ctx.sink, make_event(type, ctx, **data))
