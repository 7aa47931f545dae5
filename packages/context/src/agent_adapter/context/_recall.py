"""Saving a tool result that is shortened, so that the model can ask for it again."""

from __future__ import annotations

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.cache import CachePort
from agent_adapter.errors import ToolError

from . import _checks
from ._stored import pack, unpack
from ._text import hashed


def result_id(text: str) -> str:
    """The same on every step of a loop, so the provider's prompt cache keeps working."""
    return f"ctx_{hashed(text)[:16]}"


async def save(store: CachePort, ctx: ToolContext, text: str, ttl: float | None) -> None:
    await store.set(_key(ctx, result_id(text)), pack(text), ttl)


def _key(ctx: ToolContext, saved_id: str) -> str:
    return f"aa:context:result:{hashed(ctx.owner, ctx.run_id, saved_id)}"


def recall_tool(store: CachePort) -> ToolSpec:
    """The tool `recall_context(id)`, for results that `ShrinkToolResults(save_to=store)` cut.

    Only the run and the caller that saved a result can read it.

    Args:
        store: The one that the step saves to.
    """
    _checks.having("store", store, "get", "a cache, such as MemoryCache()")

    async def recall_context(id: str, ctx: ToolContext) -> str:
        """Get the whole text of an earlier tool result that was cut short.

        Args:
            id: The id in the note that marks the cut.
        """
        text = unpack(await store.get(_key(ctx, id)))
        if text is None:
            raise ToolError("this run has no saved result with that id; it may have expired")
        return text

    return Registry().wrap(recall_context, idempotent=True)
