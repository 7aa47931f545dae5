"""A DSPy model's calls, in the executor's ledger and budgets."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import dspy  # type: ignore[import-untyped]
from dspy.utils.usage_tracker import UsageTracker  # type: ignore[import-untyped]

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import ModelMeter
from agent_adapter.models import normalise_usage

from ._tools import TARGET


class _Reports(UsageTracker):  # type: ignore[misc]
    """Hears one call's usage, and passes it on to the tracker that it stands in for."""

    def __init__(self) -> None:
        super().__init__()
        self._outer = dspy.settings.usage_tracker
        self._reports: list[dict[str, Any]] = []

    def add_usage(self, lm: str, usage_entry: dict[str, Any]) -> None:
        self._reports.append(self._flatten_usage_entry(usage_entry))
        if self._outer is not None:
            self._outer.add_usage(lm, usage_entry)

    def total(self) -> Usage | None:
        """Nothing for a reply from DSPy's cache, which makes no report; None for an empty one."""
        return sum(map(_usage, self._reports), Usage()) if all(self._reports) else None


def _usage(report: dict[str, Any]) -> Usage:
    details = dict(report.get("prompt_tokens_details") or {})
    details.setdefault("cache_write_tokens", details.get("cache_creation_tokens"))
    return normalise_usage("openai", {**report, "prompt_tokens_details": details})


@contextmanager
def _listening() -> Iterator[_Reports]:
    reports = _Reports()
    with dspy.context(usage_tracker=reports):
        yield reports


@cache
def _metered(base: Any) -> type:
    """A subclass, because DSPy swallows what a callback raises, and copies its models freely."""

    class Metered(base):  # type: ignore[misc]
        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            provider, _, model = self.model.rpartition("/")
            call = self._meter.start_sync(model, provider=provider)
            with call, _listening() as reports:
                output = super().__call__(*args, **kwargs)
            call.finish_sync(reports.total())
            return output

        async def acall(self, *args: Any, **kwargs: Any) -> Any:
            provider, _, model = self.model.rpartition("/")
            call = await self._meter.start(model, provider=provider)
            async with call:
                with _listening() as reports:
                    output = await super().acall(*args, **kwargs)
            await call.finish(reports.total())
            return output

    # A saved program names its model's class, and must load as the plain one.
    Metered.__module__, Metered.__qualname__ = base.__module__, base.__qualname__
    return Metered


@checks_types
def dspy_meter(lm: Any, executor: Executor | None = None, *, ctx: ToolContext | None = None) -> Any:
    """A copy of a `dspy.LM` that bills each call, and raises at the budget.

    Args:
        lm: A `dspy.LM`.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        ConfigError: `lm` is not a `dspy.LM`.
    """
    if not isinstance(lm, dspy.BaseLM):
        raise ConfigError(f"dspy_meter takes a dspy.LM, got {type(lm).__name__}")
    metered = lm.copy()
    if not hasattr(lm, "_meter"):
        metered.__class__ = _metered(lm.__class__)
    metered._meter = ModelMeter(executor, ctx=ctx, stage=TARGET)  # noqa: SLF001
    return metered
