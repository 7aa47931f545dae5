"""A smolagents model's calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import ModelMeter
from agent_adapter.models import normalise_usage

from ._models import wrapped
from ._tools import TARGET


def smolagents_meter(
    model: Any, executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> Any:
    """A copy of a model that bills each call, and raises at the budget.

    Args:
        model: The smolagents model.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    meter = ModelMeter(executor, ctx=ctx, stage=TARGET)

    def generate(inner: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        call = meter.start_sync(model.model_id or "unknown")
        with call:
            reply = inner(*args, **kwargs)
        call.finish_sync(_usage(reply))
        return reply

    def stream(inner: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Iterator[Any]:
        call, usage = meter.start_sync(model.model_id or "unknown"), None
        try:
            for delta in inner(*args, **kwargs):
                if (more := _usage(delta)) is not None:
                    usage = more + (usage or Usage())
                yield delta
        except Exception as error:
            if usage is None:
                call.fail_sync(error)
            raise
        finally:
            call.finish_sync(usage)

    return wrapped(model, generate, stream)


def _usage(reply: Any) -> Usage | None:
    # Only the provider's own reply has the cached counts.
    with suppress(ConfigError):
        if (usage := normalise_usage("", getattr(reply, "raw", None))) != Usage():
            return usage
    if (totals := reply.token_usage) is None:
        return None
    return Usage(input_tokens=totals.input_tokens, output_tokens=totals.output_tokens)
