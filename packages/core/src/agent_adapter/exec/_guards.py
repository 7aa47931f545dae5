"""Stage 4: the guards that count a run's calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter.errors import RunLimitExceeded

if TYPE_CHECKING:
    from agent_adapter._calls import ToolResult

    from ._call import Call

MAX_REMEMBERED_CALLS = 1000
CALLS = "calls"
ONCE = "once:"


class CallNote:
    """What a run remembers of a call that has an id of its own."""

    __slots__ = ("fingerprint", "holds_once", "parked", "result", "started")

    def __init__(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self.parked = False
        self.holds_once = False
        self.started = False
        """It began to run under a decision that no store keeps."""
        self.result: ToolResult | None = None


def admit(call: Call) -> None:
    """Count the call, or refuse it. A parked call that comes back was counted when it parked."""
    run, limit = call.ctx.run, call.setup.limits.max_calls
    if call.run_key is None and limit != 0 and not call.spec.once_per_run:
        run.counters[CALLS] = 1  # nobody else can be in this run yet
        return
    with run.lock:
        if call.record is not None:  # the store has checked the id
            call.note = run._calls.get(call.id)
        elif call.has_given_id:
            remember(call)
        if (note := call.note) is not None and note.parked:
            note.parked, call.holds_once = False, note.holds_once
            return
        if call.record is not None and call.record.request.resume_data.get("screened"):
            return
        count = run.counters.get(CALLS, 0)
        if limit is not None and count >= limit:
            message = f"this run has reached its limit of {limit} tool calls (max_calls)"
            raise RunLimitExceeded(message, tool=call.name, limit="max_calls")
        if call.spec.once_per_run:
            if _once_mark(call) in run.marks:
                message = f"tool {call.name!r} can be called once per run, and it has been"
                raise RunLimitExceeded(message, tool=call.name, limit="once_per_run")
            run.marks.add(_once_mark(call))
            call.holds_once = True
        run.counters[CALLS] = count + 1


def remember(call: Call) -> CallNote:
    """The run's note of this call id, which must be about this call. Hold the run's lock."""
    notes = call.ctx.run._calls
    if (note := notes.get(call.id)) is None:
        note = notes[call.id] = CallNote(call.fingerprint)
        if len(notes) > MAX_REMEMBERED_CALLS:
            del notes[next(iter(notes))]
    elif note.fingerprint != call.fingerprint:
        from agent_adapter.approval._ports import reused_call_id

        call.note = None
        raise reused_call_id(call.name)
    call.note = note
    return note


def after_failure(call: Call, result: ToolResult) -> None:
    """Keep a parked call's place; give back the single use of a call that never ran."""
    with call.ctx.run.lock:
        if result.status == "pending":
            if call.attempts and call.rejoinable and call.scope is None:
                _keep_id(call)
            if call.note is not None or call.holds_once or call.attempts:
                note = call.note or remember(call)
                note.parked, note.holds_once = True, note.holds_once or call.holds_once
            return
        if call.consumed and call.cut_short:
            call.ctx.run.marks.add(doubt_mark(call))
        has_run = call.attempts or call.consumed or call.replayed
        can_resume = call.record is not None and call.record.status != "denied"
        if call.holds_once and not has_run and not can_resume:
            call.ctx.run.marks.discard(_once_mark(call))


def _keep_id(call: Call) -> None:
    run = call.ctx.run
    parked = run._parked = run._parked or {}
    parked.setdefault(call.fingerprint, []).append(call.id)
    if len(parked) > MAX_REMEMBERED_CALLS:
        del parked[next(iter(parked))]


def doubt_mark(call: Call) -> str:
    return f"doubt:{call.digest}"


def _once_mark(call: Call) -> str:
    return ONCE + call.name
