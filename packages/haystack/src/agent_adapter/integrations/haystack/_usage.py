"""A chat generator's calls, in the executor's ledger and budgets."""

from __future__ import annotations

import copy
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import ModelMeter
from agent_adapter.models import normalise_usage

from ._tools import TARGET

G = TypeVar("G")


def haystack_meter(
    generator: G, executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> G:
    """A copy of a chat generator that bills each call, and raises at the budget.

    Args:
        generator: One of Haystack's chat generators.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        ConfigError: `generator` is not a chat generator.
    """
    if not callable(getattr(generator, "run", None)) or isinstance(generator, Executor):
        raise ConfigError(f"haystack_meter takes a chat generator, got {type(generator).__name__}")
    meter = ModelMeter(executor, ctx=ctx, stage=TARGET)
    metered: Any = copy.copy(generator)
    model, run = str(getattr(generator, "model", "unknown")), metered.run

    @wraps(run)
    def run_metered(*args: Any, **kwargs: Any) -> Any:
        call = meter.start_sync(model)
        with call:
            output = run(*args, **kwargs)
        call.finish_sync(_usage(output))
        return output

    metered.run = run_metered
    if (run_async := getattr(metered, "run_async", None)) is not None:

        @wraps(run_async)
        async def run_metered_async(*args: Any, **kwargs: Any) -> Any:
            call = await meter.start(model)
            async with call:
                output = await run_async(*args, **kwargs)
            await call.finish(_usage(output))
            return output

        metered.run_async = run_metered_async
    return metered  # type: ignore[no-any-return]


def _usage(output: dict[str, Any]) -> Usage | None:
    # Each of several choices carries the usage of the whole request.
    used = next(filter(None, (reply.meta.get("usage") for reply in output["replies"])), None)
    if not used:
        return None
    if "cache_read_input_tokens" in used and "prompt_tokens" in used:
        # Anthropic's counts, of which its generator renames two.
        own = {"input_tokens": used["prompt_tokens"], "output_tokens": used["completion_tokens"]}
        return normalise_usage("anthropic", used | own)
    with suppress(ConfigError):
        return normalise_usage("", used)
    return None
