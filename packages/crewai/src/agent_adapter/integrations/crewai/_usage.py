"""CrewAI's model calls, in the executor's ledger and budgets.

CrewAI's hooks do not see usage and its events cannot stop a run, so the model itself meters.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any, TypeVar, cast

from crewai.llms.base_llm import BaseLLM

from agent_adapter import Executor, ToolContext, Usage
from agent_adapter.errors import ToolUsageError
from agent_adapter.integrations.base import ModelMeter

from ._tools import TARGET

L = TypeVar("L", bound=BaseLLM)


class _Metering:
    """What the methods of one metered model do."""

    def __init__(self, base: Any, meter: ModelMeter) -> None:
        self._base, self._meter = base, meter
        self._lock = threading.Lock()
        self._open: ContextVar[list[Usage] | None] = ContextVar("crewai_usage", default=None)

    def call(self, llm: BaseLLM, /, *args: Any, **options: Any) -> Any:
        if self._open.get() is not None:  # a client that retries by calling itself
            return self._base.call(llm, *args, **options)
        call = self._meter.start_sync(llm.model, provider=llm.provider)
        with self._collecting() as used:
            try:
                reply = self._base.call(llm, *args, **options)
            except BaseException as error:
                # A reply that CrewAI could not parse is paid for all the same.
                call.finish_sync(_total(used)) if used else call.fail_sync(error)
                raise
        call.finish_sync(_total(used))
        return reply

    async def acall(self, llm: BaseLLM, /, *args: Any, **options: Any) -> Any:
        if self._open.get() is not None:
            return await self._base.acall(llm, *args, **options)
        call = await self._meter.start(llm.model, provider=llm.provider)
        with self._collecting() as used:
            try:
                reply = await self._base.acall(llm, *args, **options)
            except BaseException as error:
                await (call.finish(_total(used)) if used else call.fail(error))
                raise
        await call.finish(_total(used))
        return reply

    def track(self, llm: BaseLLM, /, usage_data: dict[str, Any]) -> None:
        # The model's totals are in one form for all providers, but its threads share them.
        with self._lock:
            before = llm.get_token_usage_summary().model_dump()
            self._base._track_token_usage_internal(llm, usage_data)  # noqa: SLF001
            after = llm.get_token_usage_summary().model_dump()
        if (used := self._open.get()) is not None and after != before:
            used.append(_usage({name: after[name] - before[name] for name in after}))

    @contextmanager
    def _collecting(self) -> Iterator[list[Usage]]:
        used: list[Usage] = []
        token = self._open.set(used)
        try:
            yield used
        finally:
            self._open.reset(token)


def _usage(counts: dict[str, int]) -> Usage:
    read, written = counts["cached_prompt_tokens"], counts["cache_creation_tokens"]
    return Usage(
        input_tokens=max(counts["prompt_tokens"] - read - written, 0),
        cached_input_tokens=read,
        cache_write_input_tokens=written,
        output_tokens=counts["completion_tokens"],
        reasoning_tokens=counts["reasoning_tokens"],
    )


def _total(used: list[Usage]) -> Usage | None:
    return sum(used, Usage()) if used else None


def crewai_meter(llm: L, executor: Executor | None = None, *, ctx: ToolContext | None = None) -> L:
    """A copy of `llm` that bills each call, and raises at the budget.

    Args:
        llm: A `crewai.LLM`.
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        ToolUsageError: `llm` is not a CrewAI model.
    """
    if not isinstance(llm, BaseLLM):
        raise ToolUsageError(f"crewai_meter takes a crewai.LLM(...), got {type(llm).__name__}")
    base: Any = type(llm)
    metering = _Metering(base, ModelMeter(executor, ctx=ctx, stage=TARGET))
    cls: Any = type(base.__name__, (base,), {"__module__": __name__})

    def metered(model: Any) -> Any:
        object.__setattr__(model, "__class__", cls)
        return model

    # Set afterwards: CrewAI wraps a subclass's own `call` in a second round of retries.
    cls.call = lambda self, *args, **options: metering.call(self, *args, **options)
    cls.acall = lambda self, *args, **options: metering.acall(self, *args, **options)
    cls._track_token_usage_internal = lambda self, usage_data: metering.track(self, usage_data)
    # Crews copy their agents' models, and some models copy themselves as their plain class.
    cls.__copy__ = lambda self: metered(base.__copy__(self))
    cls.__deepcopy__ = lambda self, memo=None: metered(base.__deepcopy__(self, memo))
    return cast(L, metered(copy(llm)))
