"""Stopping calls on every worker, and letting them go on."""

from __future__ import annotations

import builtins
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from agent_adapter import Executor, Principal
from agent_adapter import state as st
from agent_adapter.approval import as_decision
from agent_adapter.authoring import checks_types, require_type
from agent_adapter.authoring.reviews import PAUSES
from agent_adapter.errors import ConfigError
from agent_adapter.tracing import Event, EventType, emit


@dataclass(frozen=True, slots=True)
class Pause:
    """Calls that may not start."""

    tool: str
    """The tool that is paused; empty stands for all."""
    caller: str
    """The caller who is paused; empty stands for all."""
    reason: str
    """Why."""
    paused_by: str
    """Who paused them."""
    paused_at: float
    """When, in seconds since 1970."""


class Pauses:
    """The pauses in an executor's state store. Every worker on it obeys them within two seconds.

    A paused call ends with `CallsPaused`. Nobody has denied it, so an approval that it has stays
    good. A call that is already running is left to finish.

    Args:
        executor: One that has a state store.

    Raises:
        ConfigError: The executor has no state store.
    """

    def __init__(self, executor: Executor) -> None:
        state = require_type("executor", executor, Executor).state
        if state is None:
            raise ConfigError("a pause is kept in the state store: give the executor state=")
        self._executor, self._state = executor, state

    async def pause(
        self, *, tool: str = "", caller: str = "", reason: str = "", by: str | Principal = ""
    ) -> Pause:
        """Stop calls until `unpause`.

        Args:
            tool: A tool's name, or a glob; by default, all tools.
            caller: A user's or a principal's id; by default, all callers.
            reason: For other operators. Callers and models are not told it.
            by: The operator, for the audit log.
        """
        for name, text in (("tool", tool), ("caller", caller), ("reason", reason)):
            require_type(name, text, str)
        new = Pause(tool, caller, reason, as_decision(False, by).decided_by, time.time())
        await self._change(lambda old: [*(p for p in old if not _is_on(p, tool, caller)), new])
        self._announce(EventType.CALLS_PAUSED, new, new.paused_by)
        return new

    @checks_types
    async def unpause(self, *, tool: str = "", caller: str = "", by: str | Principal = "") -> bool:
        """End the pause with just this `tool` and `caller`; false if there is none. Others stay.

        Args:
            tool: As it was given to `pause`.
            caller: As it was given to `pause`.
            by: Who ends it, for the audit log.
        """
        before = await self._change(lambda old: [p for p in old if not _is_on(p, tool, caller)])
        for pause in (ended := [pause for pause in before if _is_on(pause, tool, caller)]):
            self._announce(EventType.CALLS_UNPAUSED, pause, as_decision(False, by).decided_by)
        return bool(ended)

    async def list(self) -> builtins.list[Pause]:
        """The pauses in force, oldest first."""
        with st.failing_closed():
            return _pauses_in(*await self._state.get([PAUSES]))

    async def _change(
        self, change: Callable[[builtins.list[Pause]], builtins.list[Pause]]
    ) -> builtins.list[Pause]:
        def plan(record: st.Record | None) -> tuple[builtins.list[st.Write], builtins.list[Pause]]:
            old = _pauses_in(record)
            body = [asdict(pause) for pause in change(old)]
            return [st.Put(PAUSES, body, st.version_of(record))], old

        with st.failing_closed():
            before = await st.update(self._state, [PAUSES], plan)
        self._executor.setup.runs.pauses.clear()  # this executor need not wait to hear of it
        return before

    def _announce(self, type: str, pause: Pause, by: str) -> None:
        facts = {"tool": pause.tool, "decided_by": by, "scope": {"caller": pause.caller}}
        emit(self._executor.sink, Event(type, data=facts))


def _pauses_in(record: st.Record | None) -> list[Pause]:
    return [Pause(**entry) for entry in (record.body if record else ())]


def _is_on(pause: Pause, tool: str, caller: str) -> bool:
    return (pause.tool, pause.caller.casefold()) == (tool, caller.casefold())
