"""Stage: a call inside a flow's step or a durable loop, whose journal notes its start and end."""

from __future__ import annotations

import time
from contextlib import suppress

from agent_adapter._results import ToolResult
from agent_adapter._stored_values import unpack
from agent_adapter.approval._store import in_doubt
from agent_adapter.errors import (
    AdapterError,
    ApprovalPending,
    ErrorInfo,
    RecoveryNeedsDecision,
    ToolCancelled,
    ToolUsageError,
)

from ..checkpoints._journal import Entry, Journal, Live, StepScope, request_of
from . import past
from .attempts import may_run_again
from .call import Call, Outcome, Ticket


def look_up(call: Call) -> Outcome | None:
    """The outcome that the journal has for the call; None if it may run."""
    identity, around = call.identity, call.identity.around
    journal: Journal = identity.journal
    if isinstance(around, StepScope):
        _require_open(call)
        around.reached.add(identity.id)
    if (entry := journal.reach(identity.id)) is None:
        return None
    if entry["fingerprint"] != identity.fingerprint and not identity.was_made_with(
        entry["tool"], entry["arguments"], entry.get("asked")
    ):
        message = "call id reused with different tool/arguments, which this run has journalled"
        return Outcome(error=ToolUsageError(message, tool=call.name))
    is_retry = around is not None and around.is_retry
    if entry.get("may_retry") and (is_retry or (journal.reruns_failed and "outcome" in entry)):
        return None
    if (ended := entry.get("outcome")) is not None:
        if "error" in ended:
            return past.replayed(
                None, ErrorInfo.model_validate(ended["error"]), entry.get("edited")
            )
        kept = ended["value"]
        value = kept.value if isinstance(kept, Live) else unpack(kept, call.spec.returns)
        return past.replayed(value, None, entry.get("edited"))
    # The approval store knows better whether an approved call really started.
    is_approved = entry.get("approval_id") and call.setup.deferred
    if _is_safe(call) or journal.reruns_in_doubt or is_approved:
        return None
    return Outcome(error=in_doubt([request_of(entry, call.ctx)]))


async def admit(call: Call, ticket: Ticket) -> Ticket:
    """Note that the function is about to run; it must not, unless this returns."""
    _require_open(call)
    identity, around = call.identity, call.identity.around
    journal: Journal = identity.journal
    entry: Entry = {
        "call": identity.id,
        "tool": call.name,
        "fingerprint": identity.fingerprint,
        "arguments": ticket.bound.json,
        "at": time.time(),
    }
    if journal.log is not None or call.setup.deferred is not None:  # a deploy may come between
        entry["asked"] = identity.asked
    if secrets := call.spec.secret_names(ticket.bound.json):
        entry["secrets"] = sorted(secrets)
    if _is_safe(call):
        entry["is_safe"] = True
    elif isinstance(around, StepScope) and around.has_given_ids:
        entry["scope"] = around.id
        if identity.id not in journal.calls and ticket.record is None:
            _require_no_drift(call, journal, around)
    if ticket.record is not None:
        entry["approval_id"] = ticket.approval_id
    journal.running.add(identity)
    await journal.note(entry)
    return ticket


async def finish(call: Call, ticket: Ticket, outcome: Outcome, result: ToolResult) -> None:
    identity, around, error = call.identity, call.identity.around, result.exception
    journal: Journal = identity.journal
    if isinstance(error, RecoveryNeedsDecision):
        journal.doubted += error.calls
    is_waiting = isinstance(error, ApprovalPending | RecoveryNeedsDecision)
    if is_waiting and isinstance(around, StepScope) and isinstance(error, AdapterError):
        around.stopped.append(error)
    if identity not in journal.running:
        return
    journal.running.discard(identity)
    change: Entry = {"call": identity.id}
    can_go_on = call.spec.inner is not None or (is_waiting and ticket.decision is None)
    if (outcome.is_waiting and can_go_on) or not (outcome.attempts or result.ok):
        change["forget"] = True
    else:
        if not is_waiting and may_run_again(call, ticket, result):
            change["may_retry"] = True
        if result.edited is not None:
            change["edited"] = result.edited
        if result.error is None:
            change["outcome"] = {"value": Live(result.value)}
        elif not (outcome.is_cut_short or is_waiting or result.status == "cancelled"):
            change["outcome"] = {"error": result.error.model_dump(mode="json")}
    with suppress(AdapterError):  # the journal keeps it, and ends the step with it
        await journal.note(change)


def _require_no_drift(call: Call, journal: Journal, step: StepScope) -> None:
    """A node that runs again with a new time or id in its arguments must not act again."""
    for entry in list(journal.calls.values()) if step.is_retry or journal.has_unreached else ():
        is_sibling = entry.get("scope") == step.id and entry["tool"] == call.name
        if not is_sibling or entry["call"] in step.reached:
            continue
        if "value" in entry.get("outcome", ()):
            raise ToolUsageError(
                f"this node has already called tool {call.name!r}, and now that it runs again "
                "its arguments differ: take times and ids from the state or from ctx",
                tool=call.name,
            )
        may_repeat = journal.reruns_in_doubt or (step.is_retry and entry.get("may_retry"))
        if "outcome" not in entry and not may_repeat:
            raise in_doubt([request_of(entry, call.ctx)])


def id_before_deploy(call: Call) -> str | None:
    """The id that this call of a node had when its tool's defaults gave it another digest."""
    identity, around = call.identity, call.identity.around
    journal: Journal = identity.journal
    if (
        not (journal.has_unreached and isinstance(around, StepScope))
        or identity.id in journal.calls
    ):
        return None
    left = (entry for entry in journal.unreached() if entry.get("scope") == around.id)
    return next((entry["call"] for entry in left if entry.get("asked") == identity.asked), None)


def _is_safe(call: Call) -> bool:
    return bool(call.spec.idempotent or call.spec.effects == "read")


def _require_open(call: Call) -> None:
    # A thread cannot be cancelled, so a sync node that timed out is still running.
    if isinstance(call.identity.around, StepScope) and call.identity.around.has_ended:
        raise ToolCancelled(f"tool {call.name!r} was not run: its node has ended", tool=call.name)
