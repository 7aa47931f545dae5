"""A turn's calls in its journal: each is made once, and a later attempt gets what came of it."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import Any

from agent_adapter import ApprovalRequest, Executor, Hook, Message, ToolCall, ToolResult, errors
from agent_adapter.approval import Caller, PreparedApproval
from agent_adapter.authoring import pack, to_text, unpack
from agent_adapter.cache import digest
from agent_adapter.errors import (
    ErrorInfo,
    RecoveryNeedsDecision,
    ToolError,
    ToolUsageError,
    Unavailable,
)
from agent_adapter.hooks import ShortCircuit, ToolInvocation
from agent_adapter.runtime import new_id
from agent_adapter.state import failing_closed

from ._journal import Journal

_CALL = "call "
_IN_DOUBT = "this call was cut short, and may have had its effect: check before making it again"
_PROCESS = new_id()


class Replay(Hook):
    """The executor records only some calls, and only where it has a store; this covers the rest."""

    blocking = False
    only_keeps_records = True

    def __init__(self, journal: Journal, executor: Executor, reruns_in_doubt: bool) -> None:
        self._journal, self._executor, self._reruns = journal, executor, reruns_in_doubt

    async def before_tool(self, inv: ToolInvocation, /) -> ShortCircuit | None:
        if self in inv.scratch:  # a reviewer has edited it
            return None
        name, made = _CALL + inv.ctx.call_id, digest([inv.spec.name, inv.arguments])
        entry = self._journal.notes.get(name) or {}
        if entry.get("made") == made and "text" in entry:
            inv.scratch[self] = None
            self._journal.set(name, entry | {"was_replayed": True})
            return _outcome(entry, inv)
        if entry.get("made") == made and not await self._may_run_again(entry, inv):
            inv.scratch[self] = None
            raise _in_doubt(entry, inv)
        entry = inv.scratch[self] = {"made": made}
        if inv.spec.effects != "read" and inv.spec.inner is None:
            entry |= {"tool": inv.spec.name, "arguments": inv.spec.shown(dict(inv.arguments))}
            entry["at"] = time.time()
            self._journal.set(name, entry)
            await self._journal.flush()
        return None

    async def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> None:
        name, error = _CALL + result.call_id, result.exception
        known = self._journal.notes.get(name)
        if (entry := inv.scratch.get(self, known)) is None or "text" in entry:
            return
        has_started = result.attempts > 0 or result.replayed or self not in inv.scratch
        if isinstance(error, RecoveryNeedsDecision):
            is_settleable = any(request.approval_id for request in error.calls)
            ended = entry | {"doubted_in": _process()} if is_settleable else entry
        elif result.status == "cancelled" or result.unfinished or isinstance(error, Unavailable):
            ended = entry if has_started else None
        elif result.error is None:
            ended = entry | {"text": result.text, "value": pack(result.value)}
        elif result.status == "pending" or result.error.retryable:
            ended = None
        elif has_started or result.status == "denied":
            ended = entry | {"text": result.text, "error": result.error.model_dump(mode="json")}
            if not has_started:
                ended.pop("tool", None)
        else:
            ended = None
        if ended is not known:
            self._journal.set(name, ended)
            if "tool" in entry:
                await self._journal.flush()

    async def _may_run_again(self, entry: Mapping[str, Any], inv: ToolInvocation) -> bool:
        """A call that the executor records comes this far only if it has had no effect."""
        spec, ctx, port = inv.spec, inv.ctx, self._executor.approval
        if self._reruns or spec.idempotent or "tool" not in entry:
            return True
        if entry.get("doubted_in") == _process():
            return True
        is_in_flow = ctx.scope is not None and ctx.scope.journal is not None
        if self._executor.state is not None and spec.effects is not None and not is_in_flow:
            return True
        if not isinstance(port, PreparedApproval):
            return False
        with failing_closed():
            return await port.store.find(ctx.run_id, ctx.call_id, owner=ctx.owner) is not None


def carried(notes: Mapping[str, Any]) -> dict[str, Any]:
    """The notes that a turn still needs after a pause, when its progress holds the rest."""
    calls = {name: entry for name, entry in notes.items() if name.startswith(_CALL) and entry}
    return {name: entry for name, entry in calls.items() if entry.keys() & {"tool", "was_replayed"}}


def unfinished(notes: Mapping[str, Any], run_id: str, caller: Caller) -> list[ApprovalRequest]:
    """The calls that started and have no outcome in these notes."""
    return [
        ApprovalRequest(
            approval_id="",
            run_id=run_id,
            call_id=name.removeprefix(_CALL),
            tool=entry["tool"],
            arguments=entry["arguments"],
            created_at=entry.get("at", 0.0),
            caller=caller,
        )
        for name, entry in carried(notes).items()
        if "tool" in entry and "text" not in entry
    ]


def settle(journal: Journal, values: Mapping[str, Any]) -> None:
    """Give the calls in doubt that have these ids the values that a person says they had."""
    for call_id, value in values.items():
        entry = journal.notes.get(_CALL + call_id) or {}
        if "tool" not in entry:
            raise ToolUsageError(f"the turn has no call in doubt with the id {call_id!r}")
        if "text" not in entry:
            journal.set(_CALL + call_id, entry | {"text": to_text(value), "value": pack(value)})


def effects_in(notes: Mapping[str, Any]) -> list[Message]:
    """The effects of a turn that was given up, as the calls and results that a model is shown."""
    messages = []
    for entry in carried(notes).values():
        if "tool" in entry:
            call = ToolCall(name=entry["tool"], arguments=entry["arguments"], id=new_id("call_"))
            failure = None if "value" in entry else ErrorInfo.from_exception(ToolError(_IN_DOUBT))
            if "error" in entry:
                failure = ErrorInfo.model_validate(entry["error"])
            status: Any = "ok" if failure is None else "error"
            result = ToolResult(call.id, call.name, status, entry.get("text"), failure)
            messages += [Message(role="assistant", tool_calls=(call,)), Message.from_result(result)]
    return messages


def _process() -> str:
    return f"{_PROCESS}.{os.getpid()}"


def _outcome(entry: Mapping[str, Any], inv: ToolInvocation) -> ShortCircuit:
    if "value" in entry:
        return ShortCircuit(unpack(entry["value"], inv.spec.returns))
    failure = ErrorInfo.model_validate(entry["error"])
    known = getattr(errors, failure.exception, None)
    is_ours = isinstance(known, type) and issubclass(known, errors.AdapterError)
    error = known if is_ours else ToolError
    raise error.rebuilt(failure.kind, failure.message, failure.details)  # type: ignore[union-attr]


def _in_doubt(entry: Mapping[str, Any], inv: ToolInvocation) -> RecoveryNeedsDecision:
    ids: dict[str, Any] = {"run_id": inv.ctx.run_id, "call_id": inv.ctx.call_id}
    request = ApprovalRequest(
        approval_id="", tool=entry["tool"], arguments=entry["arguments"], **ids
    )
    return RecoveryNeedsDecision(
        f"the call of tool {request.tool!r} started earlier and left no outcome: check the system "
        "that it changes; then resume with settled= or rerun_in_doubt=True, or abandon the turn",
        calls=[request],
    )
