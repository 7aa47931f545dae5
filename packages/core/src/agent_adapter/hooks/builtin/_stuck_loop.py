"""Stopping a run that makes the same call for the same result, again and again."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from agent_adapter._calls import ToolResult
from agent_adapter._checks import require_count
from agent_adapter._context import ToolContext
from agent_adapter._digest import digest
from agent_adapter.errors import RepeatedCall, RunLimitExceeded
from agent_adapter.runtime._fork import reset_after_fork

from .._hook import Hook
from .._invocations import LLMInvocation, ToolInvocation

MAX_RUNS = 10_000
_LONGEST_CYCLE = 16
_STOPPED = "stuck"


@dataclass(slots=True)
class _Repeats:
    result: str
    count: int = 1


class StuckLoopHook(Hook):
    """Warns a model that keeps repeating a call, and then ends its run.

    A repeat has the same tool, arguments and result. A new call or a new result is progress,
    and starts every count again; a cycle of several calls is not.

    Args:
        warn_after: After this many, the call is not run and `RepeatedCall` tells the model why.
        stop_after: At this many, warned ones included, the run's later tool and model calls
            raise `RunLimitExceeded`.
        ignore: Names or globs of the tools that are meant to be polled.
    """

    meters_frameworks = True

    def __init__(
        self, *, warn_after: int = 3, stop_after: int = 6, ignore: Iterable[str] = ()
    ) -> None:
        self._warn_after = require_count("warn_after", warn_after, minimum=2)
        # The model needs one call to be warned by, and one in which to heed it.
        self._stop_after = require_count("stop_after", stop_after, minimum=warn_after + 2)
        self._ignored = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[tuple[str, str], dict[str, _Repeats]] = {}

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        _refuse_if_stopped(inv.ctx)
        key = inv.scratch.setdefault(self, _call_key(inv))
        seen = self._runs.get((inv.ctx.owner, inv.ctx.run_id), {}).get(key)
        if seen is not None and seen.count >= self._warn_after:
            raise RepeatedCall(
                f"tool {inv.spec.name!r} was not run: this call has given the same result "
                f"{self._warn_after} times. Use that result or try something else; "
                "repeating it will end the run",
                tool=inv.spec.name,
            )

    async def before_llm(self, inv: LLMInvocation, /) -> None:
        _refuse_if_stopped(inv.ctx)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        is_ignored = any(fnmatchcase(inv.spec.name, glob) for glob in self._ignored)
        if is_ignored or result.replayed or result.status in ("pending", "cancelled"):
            return
        run, key = (inv.ctx.owner, inv.ctx.run_id), inv.scratch.get(self) or _call_key(inv)
        outcome = digest([result.text, [part.base64 for part in result.parts]])
        with self._lock:
            calls = self._runs[run] = self._runs.pop(run, {})
            seen = calls.get(key)
            if seen and (seen.result == outcome or isinstance(result.exception, RepeatedCall)):
                seen.count += 1
            else:
                for other in calls.values():
                    other.count = 0
                seen = calls[key] = _Repeats(outcome)
            if len(calls) > _LONGEST_CYCLE:
                del calls[next(iter(calls))]
            if len(self._runs) > MAX_RUNS:
                del self._runs[next(iter(self._runs))]
        if seen.count >= self._stop_after:
            inv.ctx.run.restore([_STOPPED], {})


def _call_key(inv: ToolInvocation) -> str:
    return digest([inv.call.name, inv.call.arguments])


def _refuse_if_stopped(ctx: ToolContext) -> None:
    if _STOPPED in ctx.run.marks:
        raise RunLimitExceeded(
            "this run was stopped, because it kept repeating a call for the same result",
            limit="stuck_loop",
        )
