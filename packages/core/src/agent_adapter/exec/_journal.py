"""The journal of the step that a run is in: which calls started, and what has been worked out.

Running the step again, after a pause, a retry or a crash, repeats nothing that it holds.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Self

from agent_adapter._fields_of import fields_of
from agent_adapter._stored_values import pack, unpack
from agent_adapter.approval._records import ApprovalRequest
from agent_adapter.errors import (
    ApprovalPending,
    ErrorInfo,
    RecoveryNeedsDecision,
    ToolCancelled,
    ToolFailed,
    ToolTimeout,
    ToolUsageError,
)
from agent_adapter.hooks import ShortCircuit

from ._attempts import may_retry
from ._callers import caller_of
from ._replay import as_error
from ._scope import Scope

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from agent_adapter._calls import ToolResult
    from agent_adapter._context import ToolContext

    from ._call import Call
    from .checkpoints._log import Entry, RunLog


class _Live:
    """A value that is still the object itself, and is packed only if it has to be stored."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


def _packed(value: Any, prepare: Callable[[Any], Any] = lambda value: value) -> Any:
    return pack(prepare(value.value)) if isinstance(value, _Live) else value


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
        self._unreached = set(self.calls)

    @classmethod
    def of(cls, log: RunLog) -> Self:
        journal = cls(log, log.entries)
        journal.reruns_failed = log.head.status == "failed"
        return journal

    def entries(self) -> list[Entry]:
        """All of it, as JSON from which another journal can be made."""
        memos = [
            {"memo": key, "value": _packed(value, fields_of)} for key, value in self.memos.items()
        ]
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

    def require_all_reached(self, ctx: ToolContext) -> None:
        """A call that a crash cut short is in doubt even if the step no longer makes it."""
        if self._unreached and not self.reruns_in_doubt:
            left = (self.calls[call_id] for call_id in self._unreached if call_id in self.calls)
            if cut := [entry for entry in left if not {"outcome", "is_safe"} & entry.keys()]:
                raise needs_decision(_request(entry, ctx) for entry in cut)
        self._unreached.clear()

    def remember(self, key: str, value: Any) -> None:
        """Keep `value`; it is written with the next call's start, or the step's end."""
        self.memos[key] = _Live(value)
        if self.log is not None:
            self.log.add({"memo": key, "value": pack(fields_of(value))})

    def recall(self, key: str) -> Any:
        value = self.memos[key]
        return value.value if isinstance(value, _Live) else unpack(value)

    def look_up(self, call: Call) -> ShortCircuit | None:
        """The call's value if it has one, None if it may run; any other past is raised."""
        if isinstance(scope := call.scope, Scope):
            _require_open(call)
            scope.reached = scope.reached or set()
            scope.reached.add(call.id)
        if (entry := self.calls.get(call.id)) is None:
            return None
        self._unreached.discard(call.id)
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
        # The approval store knows better whether an approved call really started.
        if (
            _is_safe(call)
            or self.reruns_in_doubt
            or (entry.get("approval_id") and call.setup.deferred)
        ):
            return None
        raise needs_decision([_request(entry, call.ctx)])

    async def start(self, call: Call) -> None:
        """Note that the function is about to run; it must not, unless this returns."""
        _require_open(call)
        entry: Entry = {
            "call": call.id,
            "tool": call.name,
            "fingerprint": call.fingerprint,
            "arguments": call.bound.json,
            "at": time.time(),
        }
        if call.spec._secrets:
            entry["secrets"] = sorted(call.spec._secrets)
        if _is_safe(call):
            entry["is_safe"] = True
        elif isinstance(call.scope, Scope) and call.scope.inner_calls:
            entry["scope"] = call.scope.id
            self._require_no_drift(call, call.scope)
        if call.record is not None:
            entry["approval_id"] = call.approval_id
        self.calls[call.id], call.is_journalled = entry, True
        if self.log is not None:
            self.log.add(entry)
            await self.log.flush()

    def _require_no_drift(self, call: Call, scope: Scope) -> None:
        """A node that runs again with a new time or id in its arguments must not act again."""
        is_again = scope.is_retry or self._unreached
        if not is_again or call.id in self.calls or call.record is not None:
            return
        for entry in list(self.calls.values()):
            is_sibling = entry.get("scope") == scope.id and entry["tool"] == call.name
            if not is_sibling or entry["call"] in (scope.reached or ()):
                continue
            if "value" in entry.get("outcome", ()):
                raise ToolUsageError(
                    f"this node has already called tool {call.name!r}, and now that it runs again "
                    "its arguments differ: take times and ids from the state or from ctx",
                    tool=call.name,
                )
            may_repeat = self.reruns_in_doubt or (scope.is_retry and entry.get("may_retry"))
            if "outcome" not in entry and not may_repeat:
                raise needs_decision([_request(entry, call.ctx)])

    async def finish(self, call: Call, result: ToolResult) -> None:
        error = result.exception
        if isinstance(error, RecoveryNeedsDecision):
            self.doubted += error.calls
        if isinstance(error, ApprovalPending | RecoveryNeedsDecision) and isinstance(
            call.scope, Scope
        ):
            call.scope.stopped = [*(call.scope.stopped or ()), error]
        if not call.is_journalled:
            return
        change: Entry = {"call": call.id}
        is_waiting = isinstance(error, ApprovalPending | RecoveryNeedsDecision)
        starts_over = is_waiting and (call.decision is None or call.spec.inner is not None)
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


def _is_safe(call: Call) -> bool:
    return bool(call.spec.idempotent or call.spec.effects == "read")


def _require_open(call: Call) -> None:
    # A thread cannot be cancelled, so a sync node that timed out is still running.
    if isinstance(call.scope, Scope) and call.scope.has_ended:
        raise ToolCancelled(f"tool {call.name!r} was not run: its node has ended", tool=call.name)


def _request(entry: Entry, ctx: ToolContext) -> ApprovalRequest:
    return ApprovalRequest(
        approval_id=entry.get("approval_id", ""),
        run_id=ctx.run_id,
        call_id=entry["call"],
        tool=entry["tool"],
        arguments=entry["arguments"],
        created_at=entry["at"],
        caller=caller_of(ctx),
        resume_data={"secrets": entry.get("secrets", [])},
    )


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
