"""An embedding model made from a function."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agent_adapter import LedgerEntry, ToolContext, Usage
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_methods,
)
from agent_adapter.cache import CachePort
from agent_adapter.cost import LedgerPort
from agent_adapter.errors import ConfigError, ModelError, ModelTimeout, ToolUsageError
from agent_adapter.ports import EmbeddingResult
from agent_adapter.runtime import call_off_loop, current_context, new_id
from agent_adapter.tracing import EventSink, EventType, emit, joined_sink, make_event

from ._cache import EmbeddingCache

EmbedFn = Callable[[list[str]], Any]
_log = logging.getLogger("agent_adapter.embeddings")


@checks_types
class CallableEmbedder:
    """Embeds with `fn(texts)`, sync or async, which gives a vector for each text.

    To be billed by its tokens, `fn` returns an `EmbeddingResult` with a `usage`.

    Args:
        fn: Gets a list of distinct texts.
        model: Its name in the price table and in cache keys; change it when the vectors change.
        provider: Likewise.
        batch_size: The most texts for one call of `fn`.
        timeout_s: For each such call.
        cache: Keeps each text's vector, for all callers.
        cache_ttl: For how long.
        namespace: Keeps these keys apart in a shared cache.
        ledger: Gets an entry for each batch; by default, that of the current run.
        sink: Gets an event for each `embed`, besides the current run's.

    Raises:
        ConfigError: `fn` cannot be called, or `cache_ttl` has no cache.
    """

    def __init__(
        self,
        fn: EmbedFn,
        *,
        model: str = "host",
        provider: str = "callable",
        batch_size: int = 64,
        timeout_s: float | None = None,
        cache: CachePort | None = None,
        cache_ttl: float | None = None,
        namespace: str = "aa",
        ledger: LedgerPort | None = None,
        sink: EventSink | None = None,
    ) -> None:
        if not callable(fn):
            raise ConfigError("CallableEmbedder takes a function from texts to their vectors")
        if cache is None and cache_ttl is not None:
            raise ConfigError("cache_ttl needs a cache: pass cache=MemoryCache()")
        self.model, self.provider, self._fn = model, provider, fn
        self._batch_size = require_count("batch_size", batch_size)
        self._timeout_s = None if timeout_s is None else require_amount("timeout_s", timeout_s)
        self._cache = (
            None if cache is None else EmbeddingCache(cache, namespace=namespace, ttl=cache_ttl)
        )
        self._ledger = require_methods("ledger", ledger, "record")
        self._sink = require_methods("sink", sink, "emit")
        self._names = {"provider": provider, "model": model}

    async def embed(self, texts: Sequence[str], /) -> EmbeddingResult:
        """The vectors of `texts`, in order; a failure is a `ModelError`.

        Raises:
            ToolUsageError: `texts` is not a list of texts.
        """
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise ToolUsageError("embed takes a list of texts, such as [text]")
        ctx, began = current_context() or ToolContext(), time.perf_counter()
        found: dict[str, tuple[float, ...]] = {}
        usage, hits, failure = Usage(), 0, "cancelled"
        try:
            for text in dict.fromkeys(texts) if self._cache is not None else ():
                if self._cache and (vector := await self._cache.get(text, **self._names)):
                    found[text] = vector
            hits = sum(text in found for text in texts)
            missing = [text for text in dict.fromkeys(texts) if text not in found]
            for start in range(0, len(missing), self._batch_size):
                usage += await self._fill(found, missing[start : start + self._batch_size], ctx)
            if len(set(map(len, found.values()))) > 1:
                raise self._error("gave vectors of several lengths: a new model needs a new model=")
            failure = ""
        except ModelError as error:
            failure = error.kind
            raise
        finally:
            took = (time.perf_counter() - began) * 1000
            facts: dict[str, Any] = {"count": len(texts), "cache_hits": hits, "latency_ms": took}
            event = make_event(
                EventType.EMBEDDED, ctx, model=self.model, error_kind=failure, **facts
            )
            emit(joined_sink(self._sink, ctx.sink), event)
        vectors = tuple(found[text] for text in texts)
        return EmbeddingResult.model_construct(
            vectors=vectors, model=self.model, usage=usage, cache_hits=hits
        )

    async def _fill(
        self, found: dict[str, tuple[float, ...]], texts: list[str], ctx: ToolContext
    ) -> Usage:
        began, answer = time.time(), await self._ask(texts)
        usage = answer.usage if isinstance(answer, EmbeddingResult) else None
        self._bill(ctx, usage, began)
        try:
            rows = np.array(getattr(answer, "vectors", answer), dtype=np.float64)
        except (TypeError, ValueError):
            rows = np.empty(0)
        if (
            rows.ndim != 2
            or len(rows) != len(texts)
            or not rows.size
            or not np.isfinite(rows).all()
        ):
            raise self._error(f"must give {len(texts)} vectors of finite numbers, of one length")
        for text, row in zip(texts, rows.tolist(), strict=True):
            found[text] = tuple(row)
            if self._cache is not None:
                await self._cache.set(text, row, **self._names)
        return usage or Usage()

    async def _ask(self, texts: list[str]) -> Any:
        try:
            async with asyncio.timeout(self._timeout_s):
                answer = await call_off_loop(self._fn, list(texts))
                is_lazy = hasattr(answer, "__next__")
                return await call_off_loop(list, answer) if is_lazy else answer
        except ModelError:
            raise
        except TimeoutError as error:
            raise self._error("timed out (timeout_s)", ModelTimeout) from error
        except Exception as error:
            log_failure(_log, f"embedder {self.model!r}", error)
            raise self._error(f"failed with {type(error).__name__}") from error

    def _bill(self, ctx: ToolContext, usage: Usage | None, began: float) -> None:
        if (ledger := ctx.ledger if self._ledger is None else self._ledger) is None:
            return
        own, now = new_id("emb_"), time.time()
        entry = LedgerEntry(
            run_id=ctx.run_id or own,
            call_id=ctx.call_id or own,  # a tool's budget counts what is billed under its id
            entry_id=own,
            kind="api",
            stage="embed",
            provider=self.provider,
            model=self.model,
            started_at=began,
            ended_at=now,
            latency_ms=(now - began) * 1000,
            thread_id=ctx.thread_id,
            owner=ctx.owner,
            metadata={"usage": "unreported"} if usage is None else {},
            **dict(usage or ()),
        )
        try:
            ledger.record(entry)
        except Exception as error:
            log_failure(_log, "the ledger", error)

    def _error(self, what: str, kind: type[ModelError] = ModelError) -> ModelError:
        return kind(f"embedder {self.model!r} {what}", provider=self.provider, model=self.model)
