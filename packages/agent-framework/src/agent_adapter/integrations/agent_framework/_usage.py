"""Agent Framework's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from agent_framework import (
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    UsageDetails,
    add_usage_details,
)

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import MeteredCall, ModelMeter

from ._pauses import TARGET


class _Metering(ChatMiddleware):
    def __init__(self, meter: ModelMeter) -> None:
        self._meter = meter

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        model = (context.options or {}).get("model") or getattr(context.client, "model", "")
        thread_id = context.session.session_id if context.session else ""
        native = ToolContext(thread_id=thread_id, extras={TARGET: context})
        call = await self._meter.start(model or "", native)
        async with call:
            await call_next()
        if isinstance(context.result, ChatResponse):
            await call.finish(_usage(context.result.usage_details))
        else:
            _bill_stream(context, call)


def _bill_stream(context: ChatContext, call: MeteredCall) -> None:
    """From the updates, since the cleanup hook runs before the final response exists."""
    used: UsageDetails | None = None
    has_finished = False

    def note(update: ChatResponseUpdate) -> ChatResponseUpdate:
        nonlocal used, has_finished
        has_finished = has_finished or update.finish_reason is not None
        for content in update.contents:
            if content.type == "usage":
                used = add_usage_details(used, content.usage_details)
        return update

    async def end() -> None:
        await (call.finish(_usage(used)) if used or has_finished else call.fail(RuntimeError()))

    context.stream_transform_hooks.append(note)
    context.stream_cleanup_hooks.append(end)


def _usage(used: Mapping[str, Any] | None) -> Usage | None:
    if not used:
        return None
    prompt = used.get("input_token_count") or 0
    read = used.get("cache_read_input_token_count") or 0
    written = used.get("cache_creation_input_token_count") or 0
    return Usage(
        input_tokens=max(prompt - read - written, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=used.get("output_token_count") or 0,
        reasoning_tokens=used.get("reasoning_output_token_count") or 0,
    )


def agent_framework_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> ChatMiddleware:
    """For `Agent(middleware=[...])`: bills each model call, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET))
