"""Leaving a failing tool alone for a while."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from agent_adapter._calls import ToolResult
from agent_adapter._checks import require_amount, require_count
from agent_adapter.errors import CircuitOpen, ConfigError, ToolError, ToolFailed, ToolTimeout
from agent_adapter.runtime._fork import reset_after_fork

from .._hook import Hook
from .._invocations import ToolInvocation

MAX_CIRCUITS = 10_000


@dataclass(slots=True)
class _Circuit:
    failures: int = 0
    retry_at: float = 0.0
    probe: ToolInvocation | None = None


def _is_outage(error: BaseException) -> bool:
    is_passing = isinstance(error, ToolError) and error.retryable
    return is_passing or isinstance(error, ToolFailed | ToolTimeout)


class CircuitBreakerHook(Hook):
    """Refuses a tool's calls with `CircuitOpen` once it has failed several times in a row.

    After the pause one call tries it. If that works the circuit closes; otherwise it pauses again.

    Args:
        failures: How many failed calls open the circuit; a call's retries count once.
        reset_after_s: The pause.
        scope: Who shares a tool's circuit in this process: everyone, a caller, or a run.
        counts: Whether an error is a failure. By default those are foreign exceptions,
            timeouts and retryable `ToolError`s; any other `ToolError` is an answer.
        clock: Seconds, on any scale.
    """

    def __init__(
        self,
        failures: int = 5,
        *,
        reset_after_s: float = 30.0,
        scope: Literal["global", "caller", "run"] = "global",
        counts: Callable[[BaseException], bool] = _is_outage,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if scope not in ("global", "caller", "run"):
            raise ConfigError(f"scope must be 'global', 'caller' or 'run', got {scope!r}")
        self._failures = require_count("failures", failures)
        self._pause_s = require_amount("reset_after_s", reset_after_s)
        self._key_length = {"global": 1, "caller": 2, "run": 3}[scope]
        self._counts, self._clock = counts, clock
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._circuits: dict[tuple[str, ...], _Circuit] = {}

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        with self._lock:
            circuit = self._circuits.get(self._key(inv))
            if circuit is None or circuit.failures < self._failures or circuit.probe is inv:
                return
            now = self._clock()
            if now >= circuit.retry_at:
                # A probe that hangs holds the others back for one more pause, and no longer.
                circuit.probe, circuit.retry_at = inv, now + self._pause_s
                return
        raise CircuitOpen(
            f"tool {inv.spec.name!r} was not run, as its last {circuit.failures} calls failed: "
            f"try something else, or try again in {math.ceil(circuit.retry_at - now)} s",
            tool=inv.spec.name,
        )

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        key, error = self._key(inv), result.exception
        has_answered = result.attempts > 0 and result.status in ("ok", "error")
        has_failed = has_answered and error is not None and self._counts(error)
        with self._lock:
            if not has_answered:
                if (circuit := self._circuits.get(key)) is not None and circuit.probe is inv:
                    circuit.probe, circuit.retry_at = None, self._clock()
                return
            failures = self._circuits.pop(key, _Circuit()).failures
            if has_failed:
                self._circuits[key] = _Circuit(failures + 1, self._clock() + self._pause_s)
                if len(self._circuits) > MAX_CIRCUITS:
                    del self._circuits[next(iter(self._circuits))]

    def _key(self, inv: ToolInvocation) -> tuple[str, ...]:
        return (inv.spec.name, inv.ctx.owner, inv.ctx.run_id)[: self._key_length]
