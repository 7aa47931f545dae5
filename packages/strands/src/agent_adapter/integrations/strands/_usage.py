"""Strands' model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
from strands.plugins import Plugin

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import ModelMeter

from ._tools import TARGET, context_of


class _Metering(Plugin):
    name = "agent-adapter:meter"

    def __init__(self, meter: ModelMeter) -> None:
        super().__init__()
        self._meter = meter

    def init_agent(self, agent: Agent) -> None:
        agent.add_middleware(InvokeModelStage.Wrap, self._around)

    async def _around(
        self,
        context: InvokeModelContext,
        call_next: Callable[[InvokeModelContext], AsyncGenerator[Any, None]],
    ) -> AsyncGenerator[Any, None]:
        config = context.model.get_config()
        model = config.get("model_id") if isinstance(config, Mapping) else None
        native = context_of(context.invocation_state)
        call = await self._meter.start(model or type(context.model).__name__, native)
        async with call, aclosing(call_next(context)) as events:
            async for event in events:
                if isinstance(event, ModelStopReason):
                    await call.finish(_usage(event["stop"][2]))
                yield event


def _usage(used: Mapping[str, int]) -> Usage | None:
    prompt, output = used.get("inputTokens", 0), used.get("outputTokens", 0)
    read, written = used.get("cacheReadInputTokens", 0), used.get("cacheWriteInputTokens", 0)
    if not (prompt or output or read or written):
        return None
    # Some providers count cached tokens among the input, others beside it; the total tells which.
    is_among = prompt + output == used.get("totalTokens")
    return Usage(
        input_tokens=max(prompt - read - written, 0) if is_among else prompt,
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=output,
    )


def strands_meter(executor: Executor | None = None, *, ctx: ToolContext | None = None) -> Plugin:
    """For `Agent(plugins=[...])`: bills each model call, and stops the run at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return _Metering(ModelMeter(executor, ctx=ctx, stage=TARGET))
