"""Keeping a large result out of the model's context, where it can still be read."""

from __future__ import annotations

import re
import threading
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from agent_adapter import (
    File,
    Hook,
    Image,
    MemoryCache,
    ToolContext,
    ToolError,
    ToolSpec,
    build_spec,
)
from agent_adapter.authoring import (
    checks_types,
    require_amount,
    require_count,
    require_type,
    to_text,
)
from agent_adapter.cache import CachePort, digest
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import LLMInvocation, ToolInvocation

READER = "read_result"
_MAX_RUNS = 10_000
_MAX_MATCHES, _AROUND_A_MATCH = 10, 150


@checks_types
class LargeResultHook(Hook):
    """Stores a result that is too large, and gives the model its start and a handle.

    Add `hook.tool` to the model's tools: it pages through and searches such a result, for the
    run and the caller that it came from.

    Args:
        max_chars: The largest result to pass whole.
        max_turn_chars: The same for all the results between two model calls.
        preview_chars: How much of a stored result the model gets at once.
        store: Where they are kept; workers that resume each other's runs need a shared one.
        ttl: For how many seconds.

    Raises:
        ConfigError: `max_turn_chars` is below `max_chars`.
    """

    runs_last = True
    meters_frameworks = True

    def __init__(
        self,
        max_chars: int = 20_000,
        *,
        max_turn_chars: int = 60_000,
        preview_chars: int = 2_000,
        store: CachePort | None = None,
        ttl: float = 86_400.0,
    ) -> None:
        self._max_chars = require_count("max_chars", max_chars)
        self._max_turn_chars = require_count("max_turn_chars", max_turn_chars)
        self._preview_chars = min(require_count("preview_chars", preview_chars), max_chars)
        if max_turn_chars < max_chars:
            raise ConfigError("max_turn_chars must be at least max_chars")
        self._store = MemoryCache() if store is None else require_type("store", store, CachePort)
        self._ttl = require_amount("ttl", ttl)
        self._lock, self._turns = threading.Lock(), dict[tuple[str, str], int]()
        self.tool: ToolSpec = build_spec(
            self._read, name=READER, effects="read", idempotent=True, tags=["recalled"]
        )

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        with self._lock:
            self._turns.pop(run := (inv.ctx.owner, inv.ctx.run_id), None)
            self._turns[run] = 0
            if len(self._turns) > _MAX_RUNS:
                del self._turns[next(iter(self._turns))]

    async def after_tool(self, inv: ToolInvocation, value: Any, /) -> Any:
        if inv.spec.name == READER or inv.spec.kind == "tool-search":
            return None
        text = to_text(value)
        if self._fits(inv.ctx, len(text)):
            return None
        handle = f"result_{digest(text)[:16]}"
        await self._store.set(_key(inv.ctx, handle), text.encode(), self._ttl)
        preview = (
            f"{text[: self._preview_chars]}\n[The first {self._preview_chars} of {len(text)} "
            f'characters. For the rest, call {READER} with handle "{handle}", not this tool again.]'
        )
        items = value if isinstance(value, list | tuple) else ()
        media = [item for item in items if isinstance(item, Image | File)]
        return [preview, *media] if media else preview

    def _fits(self, ctx: ToolContext, size: int) -> bool:
        with self._lock:
            # A run with no model call in view has no turns.
            used = self._turns.get(run := (ctx.owner, ctx.run_id))
            room = min(self._max_chars, self._max_turn_chars - (used or 0))
            fits = size <= max(room, self._preview_chars)
            if used is not None:
                self._turns[run] = used + (size if fits else self._preview_chars)
        return fits

    async def _read(
        self, handle: str, ctx: ToolContext, offset: Annotated[int, Field(ge=0)] = 0, find: str = ""
    ) -> dict[str, Any]:
        """Read on in a result that was cut short, or search it.

        Args:
            handle: From the note at the end of that result.
            offset: The character at which to start.
            find: Text to look for, in any case; each match comes with its offset.
        """
        if (data := await self._store.get(_key(ctx, handle))) is None:
            raise ToolError("this run has no result with that handle; it may have expired")
        text, end = data.decode(), offset + max(self._max_chars // 2, 1)
        if not find:
            more = end if end < len(text) else None
            return {"text": text[offset:end], "next_offset": more, "total_chars": len(text)}
        matches = re.compile(re.escape(find), re.IGNORECASE).finditer(text, offset)
        starts = [found.start() for found in islice(matches, _MAX_MATCHES + 1)]
        shown = [
            {"offset": at, "text": text[max(at - _AROUND_A_MATCH, 0) : at + _AROUND_A_MATCH]}
            for at in starts[:_MAX_MATCHES]
        ]
        return {"matches": shown, "next_offset": starts[-1] if starts[_MAX_MATCHES:] else None}


def _key(ctx: ToolContext, handle: str) -> str:
    return f"aa:v1:result:{digest([ctx.owner, ctx.run_id, handle])}"
