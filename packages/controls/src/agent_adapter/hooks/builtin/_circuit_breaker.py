"""Leaving a failing tool alone for a while."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Literal

from agent_adapter import ToolResult
from agent_adapter.authoring import checks_types, require_amount, require_count
from agent_adapter.cache import digest
from agent_adapter.errors import CircuitOpen, ConfigError, ToolError, ToolFailed, ToolTimeout
from agent_adapter.hooks import Hook, ToolInvocation
from agent_adapter.state import (
    Delete,
    Key,
    MemoryStateStore,
    Put,
    Record,
    StateStore,
    Write,
    commit_all,
    failing_closed,
    version_of,
)

from ._homes import Homes

KIND = "circuit"
_REMEMBERED_S = 7 * 86400.0  # after the pause: older failures say nothing of the tool


def _is_outage(error: BaseException) -> bool:
    is_passing = isinstance(error, ToolError) and error.retryable
    return is_passing or isinstance(error, ToolFailed | ToolTimeout)


@checks_types
class CircuitBreakerHook(Hook):
    """Refuses a tool's calls with `CircuitOpen` once it has failed several times in a row.

    After the pause one call tries it. If that works the circuit closes; otherwise it pauses again.
    Workers on one state store share their circuits.

    Args:
        failures: How many failed calls open the circuit; a call's retries count once.
        reset_after_s: The pause.
        scope: Who shares a tool's circuit: everyone, a caller, or a run.
        counts: Whether an error is a failure. By default those are foreign exceptions, timeouts and
            retryable `ToolError`s; any other `ToolError` is an answer.
        clock: Seconds, on any scale. A shared store has a clock of its own.

    Raises:
        ConfigError: A setting is invalid.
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
        self._counts = counts
        self._homes: Homes[StateStore] = Homes(MemoryStateStore(clock=clock), lambda state: state)

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        def admit(circuit: Record | None, now: float) -> Sequence[Write]:
            inv.scratch[self] = None
            if circuit is None or (failures := circuit.body["failures"]) < self._failures:
                return []
            if (wait_s := circuit.body["retry_at"] - now) > 0:
                raise CircuitOpen(
                    f"tool {inv.spec.name!r} was not run, as its last {failures} calls failed: "
                    f"try something else, or try again in {math.ceil(wait_s)} s",
                    tool=inv.spec.name,
                )
            # A probe that hangs holds the others back for one more pause, and no longer.
            probe = self._put(inv, circuit, failures, now + self._pause_s)
            inv.scratch[self] = probe.version
            return [probe]

        if not inv.scratch.get(self):
            await self._change(inv, admit)

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        error, probe = result.exception, inv.scratch.get(self)
        has_answered = result.attempts > 0 and result.status in ("ok", "error")
        has_failed = has_answered and error is not None and self._counts(error)

        def record(circuit: Record | None, now: float) -> Sequence[Write]:
            failures = 0 if circuit is None else circuit.body["failures"]
            if has_failed:
                return [self._put(inv, circuit, failures + 1, now + self._pause_s)]
            if circuit is None:
                return []
            if has_answered:
                return [Delete(circuit.key, circuit.version)]
            return [self._put(inv, circuit, failures, now)] if circuit.version == probe else []

        if (has_answered and not result.replayed) or probe:
            await self._change(inv, record)

    async def _change(
        self, inv: ToolInvocation, plan: Callable[[Record | None, float], Sequence[Write]]
    ) -> None:
        state, key = self._homes.of(inv.ctx), self._key(inv)

        async def change(is_retry: bool) -> tuple[Sequence[Write], None]:
            return plan((await state.get([key]))[0], await state.now()), None

        with failing_closed():
            await commit_all(state, [change])

    def _put(self, inv: ToolInvocation, old: Record | None, failures: int, retry_at: float) -> Put:
        return Put(
            self._key(inv),
            {"failures": failures, "retry_at": retry_at},
            version_of(old),
            owner=inv.ctx.owner if self._key_length > 1 else "",
            ttl=self._pause_s + _REMEMBERED_S,
        )

    def _key(self, inv: ToolInvocation) -> Key:
        who = (inv.spec.name, inv.ctx.owner, inv.ctx.run_id)[: self._key_length]
        return Key(KIND, digest([self._failures, self._pause_s, *who]))
