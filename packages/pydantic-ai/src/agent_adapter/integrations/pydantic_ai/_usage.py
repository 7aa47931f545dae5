"""Pydantic AI's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelResponse, RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
from pydantic_ai.models import ModelRequestContext

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import ModelMeter

from ._tools import TARGET, bind_context


@dataclass
class _Metering(AbstractCapability[Any]):
    meter: ModelMeter

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        model = request_context.model
        call = await self.meter.start(model.model_name, bind_context(ctx), provider=model.system)
        async with call:
            response = await handler(request_context)
        used = response.usage
        cached = used.cache_read_tokens + used.cache_write_tokens
        usage = Usage(
            input_tokens=max(used.input_tokens - cached, 0),
            cached_input_tokens=used.cache_read_tokens,
            cache_write_input_tokens=used.cache_write_tokens,
            output_tokens=used.output_tokens,
        )
        await call.finish(usage if used.has_values() else None)
        return response


def pydantic_ai_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> AbstractCapability[Any]:
    """For `Agent(capabilities=[...])`: bills each model call, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET))
