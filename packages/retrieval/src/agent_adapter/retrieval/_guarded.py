"""The checks around every retriever."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from agent_adapter import AdapterError
from agent_adapter.authoring import checks_types, log_failure, require_amount
from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.runtime import call_off_loop, current_context, run_sync
from agent_adapter.tracing import EventType, emit, make_event

from ._documents import (
    Document,
    Filters,
    FilterValue,
    as_document,
    checked_filters,
    checked_k,
    matches,
)

RetrieveFn = Callable[[str, int, dict[str, FilterValue]], Any]
_log = logging.getLogger("agent_adapter.retrieval")


class RetrievalFailed(AdapterError):
    """A retriever's back end failed or timed out; its own error is the `__cause__`."""

    kind = "retrieval-failed"
    retryable = True


class GuardedRetriever:
    """The base of a retriever: add `find`. Whatever that gives outside the filters is dropped.

    Args:
        name: For events; by default, the class's.
        timeout_s: For each search.
        capture_content: Put the query in events.
    """

    def __init__(
        self, *, name: str = "", timeout_s: float | None = None, capture_content: bool = False
    ) -> None:
        self.name, self._captures = name or type(self).__name__, capture_content
        self._timeout_s = None if timeout_s is None else require_amount("timeout_s", timeout_s)

    async def find(self, query: str, k: int, filters: dict[str, FilterValue]) -> Iterable[Any]:
        """The back end's answer, the best first: documents, their fields, or texts.

        Args:
            query: What to look for.
            k: The most to return.
            filters: Metadata that each document must have.
        """
        raise NotImplementedError

    async def retrieve(
        self, query: str, k: int = 5, filters: Filters | None = None
    ) -> list[Document]:
        """Up to `k` documents, the best first, whose metadata has every value of `filters`.

        Args:
            query: What to look for.
            k: The most to return.
            filters: Metadata that each document must have.

        Raises:
            ToolUsageError: The query is not text.
        """
        if not isinstance(query, str):
            raise ToolUsageError(f"a query is a text, got {type(query).__name__}")
        wanted, began = checked_filters(filters), time.perf_counter()
        found, failure = list[Document](), "cancelled"
        try:
            found, failure = await self._kept(query, checked_k(k), wanted), ""
            return found
        except AdapterError as error:
            failure = error.kind
            raise
        finally:
            if (ctx := current_context()) is not None:
                facts: dict[str, Any] = {"retriever": self.name, "count": len(found)}
                facts |= {"latency_ms": (time.perf_counter() - began) * 1000, "error_kind": failure}
                facts |= {"text": query} if self._captures else {}
                emit(ctx.sink, make_event(EventType.RETRIEVED, ctx, **facts))

    def retrieve_sync(
        self, query: str, k: int = 5, filters: Filters | None = None
    ) -> list[Document]:
        """`retrieve`, for sync code.

        Args:
            query: What to look for.
            k: The most to return.
            filters: Metadata that each document must have.
        """
        return run_sync(self.retrieve(query, k, filters))

    async def _kept(self, query: str, k: int, filters: dict[str, FilterValue]) -> list[Document]:
        try:
            async with asyncio.timeout(self._timeout_s):
                answer = await self.find(query, k, dict(filters)) if query.strip() else ()
            if isinstance(answer, str):
                raise ToolUsageError(f"retriever {self.name!r} must give a list, not one text")
            documents = list(map(as_document, answer))
        except AdapterError:
            raise
        except Exception as error:
            log_failure(_log, f"retriever {self.name!r}", error)
            cause = type(error).__name__
            raise RetrievalFailed(f"retriever {self.name!r} failed with {cause}") from error
        inside = [document for document in documents if matches(document, filters)]
        if len(inside) < len(documents):
            dropped = len(documents) - len(inside)
            _log.warning(
                "%s gave %d documents whose metadata fails the filters", self.name, dropped
            )
        return inside[:k]


@checks_types
class CallableRetriever(GuardedRetriever):
    """A retriever that is a function. Its results need the metadata that is filtered on.

    Args:
        fn: Gets `(query, k, filters)`; sync or async.
        name: Its name in events and errors.
        timeout_s: The seconds for each search.
        capture_content: Whether events hold the queries too.

    Raises:
        ConfigError: `fn` cannot be called.
    """

    def __init__(
        self,
        fn: RetrieveFn,
        *,
        name: str = "",
        timeout_s: float | None = None,
        capture_content: bool = False,
    ) -> None:
        if not callable(fn):
            raise ConfigError("CallableRetriever takes a function of (query, k, filters)")
        super().__init__(name=name, timeout_s=timeout_s, capture_content=capture_content)
        self._fn = fn

    async def find(self, query: str, k: int, filters: dict[str, FilterValue]) -> Any:
        return await call_off_loop(self._fn, query, k, filters)
