"""Agno's model calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.integrations.base import ModelMeter

from ._models import M, ProviderCall, intercepted
from ._pauses import TARGET

# Agno passes on each provider's own way of counting.
_CACHE_IS_BESIDE_INPUT = ("agno.models.anthropic.", "agno.models.aws.")
_REASONING_IS_BESIDE_OUTPUT = ("agno.models.google.",)


def agno_meter(model: M, executor: Executor | None = None, *, ctx: ToolContext | None = None) -> M:
    """A copy of an Agno model that bills each call, and ends the run at the budget.

    Args:
        model: The Agno model.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    meter = ModelMeter(executor, ctx=ctx, stage=TARGET)

    @contextmanager
    def around(call: ProviderCall) -> Iterator[None]:
        started = meter.start_sync(call.model.id, _native(call), provider=_provider(call))
        with started:
            yield
        started.finish_sync(_usage(call))

    @asynccontextmanager
    async def around_async(call: ProviderCall) -> AsyncIterator[None]:
        started = await meter.start(call.model.id, _native(call), provider=_provider(call))
        async with started:
            yield
        await started.finish(_usage(call))

    return intercepted(model, around, around_async)


def _provider(call: ProviderCall) -> str:
    return (call.model.provider or "").lower()


def _native(call: ProviderCall) -> ToolContext | None:
    if (run := call.options.get("run_response")) is None:
        return None
    return ToolContext(run.run_id or "", thread_id=run.session_id or "", user_id=run.user_id or "")


def _usage(call: ProviderCall) -> Usage | None:
    modules = [base.__module__ for base in type(call.model).__mro__]
    is_cache_beside = any(module.startswith(_CACHE_IS_BESIDE_INPUT) for module in modules)
    is_reasoning_beside = any(module.startswith(_REASONING_IS_BESIDE_OUTPUT) for module in modules)
    total = None
    for used in (reply.response_usage for reply in call.replies if reply.response_usage):
        cached = 0 if is_cache_beside else used.cache_read_tokens + used.cache_write_tokens
        total = (total or Usage()) + Usage(
            input_tokens=max(used.input_tokens - cached, 0),
            cached_input_tokens=used.cache_read_tokens,
            cache_write_input_tokens=used.cache_write_tokens,
            output_tokens=used.output_tokens + used.reasoning_tokens * is_reasoning_beside,
            reasoning_tokens=used.reasoning_tokens,
        )
    return total
