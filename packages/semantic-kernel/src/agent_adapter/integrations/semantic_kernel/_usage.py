"""Semantic Kernel's model calls, in the executor's ledger and budgets.

No filter sees the requests of its tool loop, so the chat service itself meters.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any, TypeVar

from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.contents import ChatMessageContent

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ToolUsageError
from agent_adapter.integrations.base import ModelMeter
from agent_adapter.models import normalise_usage

from ._tools import TARGET

S = TypeVar("S", bound=ChatCompletionClientBase)


def _counts(messages: Iterable[ChatMessageContent]) -> dict[str, Any]:
    # Each choice repeats the request's usage, and a stream may report it in pieces.
    reports = (dict(message.metadata.get("usage") or {}) for message in messages)
    return {name: n for report in reports for name, n in report.items() if n is not None}


def _usage(counts: dict[str, Any]) -> Usage | None:
    is_known = "prompt_tokens" in counts or "input_tokens" in counts
    return normalise_usage("", counts) if is_known else None


def semantic_kernel_meter(
    service: S, executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> S:
    """A copy of a chat completion service that bills each call, and raises at the budget.

    Args:
        service: One of Semantic Kernel's chat completion services.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        ToolUsageError: `service` is not a chat completion service.
    """
    if not isinstance(service, ChatCompletionClientBase):
        got = type(service).__name__
        raise ToolUsageError(f"semantic_kernel_meter takes a chat completion service, got {got}")
    base: Any = type(service)
    meter = ModelMeter(executor, ctx=ctx, stage=TARGET)

    def model(self: S, settings: object) -> str:
        return getattr(settings, "ai_model_id", None) or self.ai_model_id

    async def complete(self: S, chat_history: object, settings: object) -> Any:
        call = await meter.start(model(self, settings))
        async with call:
            messages = await base._inner_get_chat_message_contents(self, chat_history, settings)  # noqa: SLF001
        await call.finish(_usage(_counts(messages)))
        return messages

    async def stream(
        self: S, chat_history: object, settings: object, *args: Any, **options: Any
    ) -> AsyncIterator[Any]:
        call = await meter.start(model(self, settings))
        plain, counts = base._inner_get_streaming_chat_message_contents, dict[str, Any]()  # noqa: SLF001
        try:
            async with aclosing(plain(self, chat_history, settings, *args, **options)) as chunks:
                async for messages in chunks:
                    counts |= _counts(messages)
                    yield messages
        except BaseException as error:
            await (call.finish(_usage(counts)) if counts else call.fail(error))
            raise
        await call.finish(_usage(counts))

    members = {
        "__module__": __name__,
        "_inner_get_chat_message_contents": complete,
        "_inner_get_streaming_chat_message_contents": stream,
    }
    metered = service.model_copy()
    object.__setattr__(metered, "__class__", type(base.__name__, (base,), members))
    return metered
