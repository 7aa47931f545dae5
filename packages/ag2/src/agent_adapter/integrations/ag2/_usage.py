"""AG2's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import Sequence

from ag2 import Context
from ag2.events import BaseEvent, ModelResponse
from ag2.middleware.base import BaseMiddleware, LLMCall, Middleware
from ag2.utils import MODEL_CONFIG_CONTEXT_DEPENDENCY_KEY

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import ModelMeter

from ._tools import TARGET, bind_context

# AG2 passes each provider's counts on as they are, and the providers count differently.
_CACHE_APART = ("anthropic", "bedrock")
_THINKING_APART = ("google", "xai")


class _Metering(BaseMiddleware):
    def __init__(self, event: BaseEvent, context: Context, meter: ModelMeter) -> None:
        super().__init__(event, context)
        self._meter = meter

    async def on_llm_call(
        self, call_next: LLMCall, events: Sequence[BaseEvent], context: Context
    ) -> ModelResponse:
        config = context.dependencies.get(MODEL_CONFIG_CONTEXT_DEPENDENCY_KEY)
        call = await self._meter.start(getattr(config, "model", ""), bind_context(context))
        async with call:
            response = await call_next(events, context)
        await call.finish(_usage(response), model=response.model or "")
        return response


def _usage(response: ModelResponse) -> Usage | None:
    if not (used := response.usage):
        return None
    read = int(used.cache_read_input_tokens or 0)
    written = int(used.cache_creation_input_tokens or 0)
    thinking = int(used.thinking_tokens or 0)
    counted_twice = 0 if response.provider in _CACHE_APART else read + written
    uncounted = thinking if response.provider in _THINKING_APART else 0
    return Usage(
        input_tokens=max(int(used.prompt_tokens or 0) - counted_twice, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=int(used.completion_tokens or 0) + uncounted,
        reasoning_tokens=thinking,
    )


def ag2_meter(executor: Executor | None = None, *, ctx: ToolContext | None = None) -> Middleware:
    """For `Agent(middleware=[...])`: bills each model call, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return Middleware(_Metering, meter=ModelMeter(executor, ctx=ctx, stage=TARGET))
