"""CAMEL's model calls, in the executor's ledger and budgets.

CAMEL swallows what its usage callback raises, so the model itself meters.
"""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from copy import copy
from typing import Any, TypeVar

from camel.models import BaseModelBackend
from camel.types import ChatCompletion

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ToolUsageError
from agent_adapter.integrations.base import MeteredCall, ModelMeter
from agent_adapter.models import usage_openai_chat

from ._tools import TARGET

M = TypeVar("M", bound=BaseModelBackend)


def _usage(reply: object) -> Usage | None:
    return usage_openai_chat(reply) if getattr(reply, "usage", None) else None


def _has_total(chunk: Any) -> bool:
    # CAMEL may stop reading at this chunk, so the call is billed before it is passed on.
    return bool(chunk.usage) and all(choice.finish_reason for choice in chunk.choices or ())


def _billing(chunks: Iterable[Any], call: MeteredCall) -> Iterator[Any]:
    with call:
        for chunk in chunks:
            if _has_total(chunk):
                call.finish_sync(_usage(chunk))
            yield chunk
    call.finish_sync(None)


async def _billing_async(chunks: AsyncIterable[Any], call: MeteredCall) -> AsyncIterator[Any]:
    async with call:
        async for chunk in chunks:
            if _has_total(chunk):
                await call.finish(_usage(chunk))
            yield chunk
    await call.finish(None)


def camel_meter(model: M, executor: Executor | None = None, *, ctx: ToolContext | None = None) -> M:
    """A copy of `model` that bills each call, and raises at the budget.

    Args:
        model: One that `ModelFactory.create` made.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        ToolUsageError: `model` is not a CAMEL model.
    """
    if not isinstance(model, BaseModelBackend):
        got = type(model).__name__
        raise ToolUsageError(f"camel_meter takes a model from ModelFactory.create, got {got}")
    meter, name = ModelMeter(executor, ctx=ctx, stage=TARGET), str(model.model_type)
    metered = copy(model)
    plain_run, plain_arun = metered.run, metered.arun

    def run(*args: Any, **options: Any) -> Any:
        call = meter.start_sync(name)
        with call:
            reply = plain_run(*args, **options)
        if isinstance(reply, Iterable) and not isinstance(reply, ChatCompletion):
            return _billing(reply, call)
        call.finish_sync(_usage(reply))
        return reply

    async def arun(*args: Any, **options: Any) -> Any:
        call = await meter.start(name)
        async with call:
            reply = await plain_arun(*args, **options)
        if isinstance(reply, AsyncIterable):
            return _billing_async(reply, call)
        await call.finish(_usage(reply))
        return reply

    vars(metered).update(run=run, arun=arun)
    return metered
