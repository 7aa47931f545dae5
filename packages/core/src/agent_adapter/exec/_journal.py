"""The journal of the step that a run is in: which calls started, and what has been worked out.

Running the step again, after a pause, a retry or a crash, repeats nothing that it holds.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Self

from agent_adapter._stored_values import pack, unpack
from agent_adapter.approval._records import ApprovalRequest
from agent_adapter.errors import (
    ApprovalPending,
    ErrorInfo,
    RecoveryNeedsDecision,
    ToolFailed,
    ToolTimeout,
    ToolUsageError,
)
from agent_adapter.hooks import ShortCircuit

from ._attempts import may_retry
from ._call import AGENT_KIND
from ._callers import caller_of
from ._replay import as_error

if TYPE_CHECKING:
    from collections.abc import Iterable

    from agent_adapter._calls import ToolResult

    from ._call import Call
    from .checkpoints._log import Entry, RunLog


class _Live:
    """A value that is still the object itself, and is packed only if it has to be stored."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def _packed(value: Any) -> Any:
    return pack(value.value) if isinstance(value, _Live) else value


class Journal:
    def __init__(self, log: RunLog | None = None, entries: Iterable[Entry] = ()) -> None:
        self.log = log
        self.calls: dict[str, Entry] = {}
        self.memos: dict[str, Any] = {}
        self.doubted: list[ApprovalRequest] = []
        self.reruns_in_doubt = False
        self.reruns_failed = False
        for entry in entries:
            self._apply(entry)

    @classmethod
    def of(cls, log: RunLog) -> Self:
        journal = cls(log, log.entries)
        journal.reruns_failed = log.head.status == "failed"
        return journal

    def entries(self) -> list[Entry]:
        """All of it, as JSON from which another journal can be made."""
        memos = [{"memo": key, "value": _packed(value)} for key, value in self.memos.items()]
        return [*memos, *map(_stored, self.calls.values())]

    def end_step(self, entry: Entry | None = None) -> None:
        """Forget the step; `entry` holds what it came to."""
        if self.calls or self.memos:
            self.calls, self.memos = {}, {}
        self.reruns_in_doubt = self.reruns_failed = False
        if self.log is not None:
            self.log.add({"ends_step": True, **(entry or {})})

    def check(self) -> None:
        """Raise what must end the step, even if the code that met it carried on."""
        if self.log is not None and self.log.failure is not None:
            raise self.log.failure
        if self.doubted:
            calls = {request.call_id: request for request in self.doubted}
            raise needs_decision(calls.values())

    def remember(self, key: str, value: Any) -> None:
        """Keep `value`; it is written with the next call's start, or the step's end."""
        self.memos[key] = _Live(value)
        if self.log is not None:
            self.log.add({"memo": key, "value": pack(value)})

    def recall(self, key: str) -> Any:
        value = self.memos[key]
        return value.value if isinstance(value, _Live) else unpack(value)

    def look_up(self, call: Call) -> ShortCircuit | None:
        """The call's value if it has one, None if it may run; any other past is raised."""
        if (entry := self.calls.get(call.id)) is None:
            return None
        if entry["fingerprint"] != call.fingerprint:
            message = "call id reused with different tool/arguments, which this run has journalled"
            raise ToolUsageError(message, tool=call.name)
        is_retry = call.scope is not None and call.scope.is_retry
        if entry.get("may_retry") and (is_retry or (self.reruns_failed and "outcome" in entry)):
            return None
        if (outcome := entry.get("outcome")) is not None:
            call.replayed = True
            if "error" in outcome:
                raise as_error(ErrorInfo.model_validate(outcome["error"]))
            value = outcome["value"]
            return ShortCircuit(
                value.value if isinstance(value, _Live) else unpack(value, call.spec.returns)
            )
        is_safe = call.spec.idempotent or call.spec.effects == "read"
        # The approval store knows better whether an approved call really started.
        if is_safe or self.reruns_in_doubt or (entry.get("approval_id") and call.setup.deferred):
            return None
        request = ApprovalRequest(
            approval_id="",
            run_id=call.ctx.run_id,
            call_id=call.id,
            tool=call.name,
            arguments=entry["arguments"],
            created_at=entry["at"],
            caller=caller_of(call.ctx),
            resume_data={"secrets": sorted(call.spec._secrets)},
        )
        raise needs_decision([request])

    async def start(self, call: Call) -> None:
        """Note that the function is about to run; it must not, unless this returns."""
        entry = {
            "call": call.id,
            "tool": call.name,
            "fingerprint": call.fingerprint,
            "arguments": call.bound.json,
            "at": time.time(),
        }
        if call.record is not None:
            entry["approval_id"] = call.approval_id
        self.calls[call.id], call.is_journalled = entry, True
        if self.log is not None:
            self.log.add(entry)
            await self.log.flush()

    async def finish(self, call: Call, result: ToolResult) -> None:
        error = result.exception
        if isinstance(error, RecoveryNeedsDecision):
            self.doubted += error.calls
        if not call.is_journalled:
            return
        change: Entry = {"call": call.id}
        is_waiting = isinstance(error, ApprovalPending | RecoveryNeedsDecision)
        starts_over = is_waiting and (call.decision is None or call.spec.kind == AGENT_KIND)
        if starts_over or not (call.attempts or result.ok):
            change["forget"] = True
        else:
            cause = error.__cause__ if isinstance(error, ToolFailed) else error
            cause = ToolTimeout() if result.status == "cancelled" else cause
            if cause is not None and not is_waiting and may_retry(call, cause):
                change["may_retry"] = True
            if result.error is None:
                change["outcome"] = {"value": _Live(result.value)}
            elif not (call.cut_short or is_waiting or result.status == "cancelled"):
                change["outcome"] = {"error": result.error.model_dump(mode="json")}
        self._apply(change)
        if self.log is not None and self.log.failure is None:
            self.log.add(_stored(change))
            await self.log.flush()

    def settle(
        self, call_id: str, value: Any, error: ErrorInfo | None, rerun: bool, decided_by: str
    ) -> None:
        assert self.log is not None
        outcome = (
            {"value": pack(value)} if error is None else {"error": error.model_dump(mode="json")}
        )
        change: Entry = {"forget": True} if rerun else {"outcome": outcome, "may_retry": False}
        self.log.add({"call": call_id, "settled_by": decided_by, **change})

    def _apply(self, entry: Entry) -> None:
        if "ends_step" in entry:
            self.calls, self.memos = {}, {}
        elif "memo" in entry:
            self.memos[entry["memo"]] = entry["value"]
        elif "forget" in entry:
            self.calls.pop(entry["call"], None)
        elif "tool" in entry:
            self.calls[entry["call"]] = entry
        elif entry.get("call") in self.calls:
            self.calls[entry["call"]] = self.calls[entry["call"]] | entry


def _stored(entry: Entry) -> Entry:
    if "value" not in entry.get("outcome", ()):
        return entry
    return entry | {"outcome": {"value": _packed(entry["outcome"]["value"])}}


def needs_decision(calls: Iterable[ApprovalRequest]) -> RecoveryNeedsDecision:
    calls = list(calls)
    listed = ", ".join(f"{call.tool} ({call.call_id})" for call in calls)
    return RecoveryNeedsDecision(
        f"these calls are in doubt, since they started and left no outcome: {listed}. Check the "
        "systems that they change; then settle each, or recover with rerun_in_doubt=True",
        calls=calls,
    )
