"""The tools with which a model remembers. The host sets their scope; no argument does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from agent_adapter import ToolContext, ToolError, ToolSpec, build_spec
from agent_adapter.approval import ConfirmRule
from agent_adapter.authoring import checks_types, require_count, require_type
from agent_adapter.ports import MemoryRecord, MemoryScope
from agent_adapter.runtime import call_off_loop

from ._guarded import GuardedMemory

ScopeFrom = Callable[[ToolContext], MemoryScope | None]
_Fact = Annotated[str, Field(min_length=1, max_length=4000)]


def user_scope(ctx: ToolContext) -> MemoryScope | None:
    """The caller alone: `ctx.user_id`, or else the principal's id. None for an unknown caller.

    Args:
        ctx: The run and the caller.
    """
    user_id = ctx.user_id or (ctx.principal.id if ctx.principal else "")
    return MemoryScope(user_id=user_id) if user_id else None


def scope_from_context(ctx: ToolContext) -> MemoryScope | None:
    """As `user_scope`, with the thread as the session.

    Args:
        ctx: The run and the caller.
    """
    scope = user_scope(ctx)
    return scope and MemoryScope(user_id=scope.user_id, session_id=ctx.thread_id)


def thread_scope(ctx: ToolContext) -> MemoryScope | None:
    """The thread alone, for anonymous chats. Whoever knows its id has its memories.

    Args:
        ctx: The run and the caller.
    """
    return MemoryScope(session_id=ctx.thread_id) if ctx.thread_id else None


@checks_types
def memory_tools(
    memory: GuardedMemory,
    *,
    scope_from: ScopeFrom | None = None,
    confirm_writes: ConfirmRule = False,
    forget: bool = True,
    across_sessions: bool = True,
    k: int = 5,
) -> list[ToolSpec]:
    """The tools `remember`, `recall` and `forget`.

    Args:
        memory: Where the memories are.
        scope_from: A call's context -> its scope; by default, `scope_from_context`.
        confirm_writes: Whether `remember` and `forget` need approval.
        forget: Include that tool.
        across_sessions: Let a user reach the memories of their other sessions.
        k: The most memories for one `recall`.
    """
    require_type("memory", memory, GuardedMemory)
    require_count("k", k)

    async def scope_of(ctx: ToolContext, *, to_read: bool = True) -> MemoryScope:
        scope = await call_off_loop(scope_from, ctx) if scope_from else scope_from_context(ctx)
        if scope is None:
            raise ToolError("there is no memory in this conversation, because nobody is signed in")
        is_wider = (
            to_read and across_sessions and require_type("the scope", scope, MemoryScope).user_id
        )
        return scope.model_copy(update={"session_id": ""}) if is_wider else scope

    async def remember(text: _Fact, ctx: ToolContext) -> dict[str, str]:
        """Save a lasting fact about the user, for later conversations.

        Args:
            text: One fact, which makes sense on its own.
        """
        scope = await scope_of(ctx, to_read=False)
        return {"id": (await memory.add(MemoryRecord(scope=scope, text=text, source="tool"))).id}

    async def recall(query: str, ctx: ToolContext) -> list[dict[str, Any]]:
        """Search the facts that were saved about the user.

        Args:
            query: What to look for.
        """
        found = (hit.record for hit in await memory.search(query, await scope_of(ctx), k))
        return [
            {"id": r.id, "text": r.text, "saved": r.created_at and r.created_at.date().isoformat()}
            for r in found
        ]

    async def erase(id: str, ctx: ToolContext) -> str:
        """Erase a saved fact.

        Args:
            id: As recall or remember gave it.
        """
        if not await memory.delete(id, scope=await scope_of(ctx)):
            raise ToolError("there is no memory with that id")
        return "forgotten"

    for function in (remember, recall, erase):
        vars(function)["memory"] = memory  # for a policy's retention
    writing: dict[str, Any] = {"kind": "memory", "confirm": confirm_writes}
    specs = [
        build_spec(remember, effects="write", tags=["memory-save"], **writing),
        build_spec(recall, kind="memory", effects="read", tags=["recalled"], parallel_safe=True),
        build_spec(erase, name="forget", effects="destructive", **writing),
    ]
    return specs if forget else specs[:2]
