"""AutoGen's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from autogen_core.models import (
    ChatCompletionClient,
    CreateResult,
    LLMMessage,
    ModelInfo,
    RequestUsage,
)

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ModelMeter

from ._tools import TARGET


class _MeteredClient(ChatCompletionClient):
    def __init__(self, client: ChatCompletionClient, meter: ModelMeter, model: str) -> None:
        self._client, self._meter, self._model = client, meter, model

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        call = await self._meter.start(self._model)
        async with call:
            result = await self._client.create(messages, **options)
        await call.finish(_usage(result))
        return result

    async def create_stream(
        self, messages: Sequence[LLMMessage], **options: Any
    ) -> AsyncGenerator[str | CreateResult, None]:
        # OpenAI reports a stream's usage only when asked.
        if "include_usage" in inspect.signature(self._client.create_stream).parameters:
            options.setdefault("include_usage", True)
        call = await self._meter.start(self._model)
        async with call, aclosing(self._client.create_stream(messages, **options)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, CreateResult):
                    await call.finish(_usage(chunk))
                yield chunk
        await call.finish(None)

    async def close(self) -> None:
        await self._client.close()

    def actual_usage(self) -> RequestUsage:
        return self._client.actual_usage()

    def total_usage(self) -> RequestUsage:
        return self._client.total_usage()

    def count_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._client.count_tokens(messages, **options)

    def remaining_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        return self._client.remaining_tokens(messages, **options)

    @property
    def capabilities(self) -> Any:
        return self._client.capabilities

    @property
    def model_info(self) -> ModelInfo:
        return self._client.model_info


def _usage(result: CreateResult) -> Usage | None:
    if result.cached:
        return Usage()
    sent, received = result.usage.prompt_tokens, result.usage.completion_tokens
    return Usage(input_tokens=sent, output_tokens=received) if sent or received else None


def _model_of(client: ChatCompletionClient) -> str:
    try:
        config = client.dump_component().config
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return ""
    # A `ChatCompletionCache` holds the real client's configuration.
    return str(config.get("client", {}).get("config", config).get("model", ""))


@checks_types
def autogen_meter(
    client: ChatCompletionClient,
    executor: Executor | None = None,
    *,
    ctx: ToolContext | None = None,
    model: str = "",
) -> ChatCompletionClient:
    """Wrap a model client, so that it bills each call and raises at the budget.

    Args:
        client: AutoGen's client.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        model: The name to price, for a client whose configuration does not give one.
    """
    meter = ModelMeter(executor, ctx=ctx, stage=TARGET)
    return _MeteredClient(client, meter, model or _model_of(client))
