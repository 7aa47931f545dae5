"""The one commit after the function: the call's outcome, and what it changed in its run."""

from __future__ import annotations

import logging
import time
from functools import partial
from typing import Any

from agent_adapter._logs import log_failure
from agent_adapter._results import ToolResult
from agent_adapter._stored_values import pack
from agent_adapter.approval import ApprovalRecord, CallOutcome
from agent_adapter.approval._store import finished
from agent_adapter.errors import Unavailable
from agent_adapter.runtime._cancelling import uncancelled

from .._runs.standing import holds_of, is_unsaved
from . import accounts, past, telemetry
from .attempts import may_run_again
from .call import Call, Outcome, Ticket
from .commit import Commit, joinable
from .requests import doubt_mark, effect_of
from .routes import stage

_log = logging.getLogger("agent_adapter.exec.pipeline")


async def keep(call: Call, ticket: Ticket, outcome: Outcome, result: ToolResult) -> None:
    """If this fails the caller still gets the result, and a call that started stays in doubt."""
    if _leaves_nothing(call, ticket, outcome):
        return
    work = _keep(call, ticket, outcome, result)
    try:
        await (
            uncancelled(work) if ticket.has_started and (ticket.record or ticket.effect) else work
        )
    except Exception as error:
        log_failure(_log, f"storing the outcome of tool {call.name!r}", error)
    finally:
        if call.route.is_journalled:
            await stage("journal").finish(call, ticket, outcome, result)


def _leaves_nothing(call: Call, ticket: Ticket, outcome: Outcome) -> bool:
    """As most reads do: it has no record, owes nothing, and its run holds nothing to settle."""
    is_open = ticket.record or ticket.effect or ticket.decision or ticket.owes_count
    is_inner = call.route.is_journalled or call.identity.around is not None
    if is_open or is_inner or call.inv.ending or outcome.error is not None:
        return False
    return not (is_unsaved(call.ctx.run) or holds_of(call.ctx.run))


async def _keep(call: Call, ticket: Ticket, outcome: Outcome, result: ToolResult) -> None:
    commit, setup = Commit(call), call.setup
    for store, make_change in call.inv.ending:
        commit.add(store, make_change(result))
    is_open = ticket.record is not None and not ticket.record.finished
    if ticket.decision is not None and not ticket.decision.approved:
        is_open = not await _use_denial(call, ticket)
    elif ticket.has_started and (record := ticket.record or ticket.effect) is not None:
        await _conclude(call, ticket, record, outcome, result, commit)
    elif is_open and _is_told_as_final(call, ticket, result):
        assert ticket.record is not None and setup.deferred is not None
        is_open = not await setup.deferred.consume(ticket.record.approval_id)
        if not is_open:
            await setup.approvals.finish(
                ticket.record.approval_id, _stored(result, settled_by=past.NEVER_RAN)
            )
    elif outcome.attempts and not outcome.is_waiting:
        _leave_with_parent(call, ticket, outcome, result)
    if outcome.is_waiting and outcome.attempts:
        for inner in call.identity.unsaved or ():
            await setup.effects.restore(inner)
    accounts.settle(call, ticket, outcome, commit, is_open)
    await commit.make()
    call.inv.is_ended = True


async def _use_denial(call: Call, ticket: Ticket) -> bool:
    """Whether this is the first time that the caller is told of it."""
    resumed, port = call.ask.resumed, call.setup.deferred
    is_first = ticket.record is None or port is None or bool(resumed and resumed.is_first)
    if is_first := is_first or await port.consume(ticket.approval_id):  # type: ignore[union-attr]
        telemetry.announce_decision(call, ticket)
    return is_first


async def _conclude(
    call: Call,
    ticket: Ticket,
    record: ApprovalRecord,
    outcome: Outcome,
    result: ToolResult,
    commit: Commit,
) -> None:
    """Store the outcome of a call that started; or undo its start; or leave it in doubt."""
    setup, is_gated = call.setup, ticket.decision is not None
    if outcome.is_waiting and outcome.attempts:
        # An approved function would have its effect again, unless it only leads to other calls.
        is_waiting = not isinstance(outcome.error, Unavailable)
        starts_over = is_waiting and (call.spec.may_start_over or not is_gated)
        if not (is_undone := call.spec.inner is not None or starts_over or outcome.is_interrupted):
            return
    elif outcome.is_cut_short or (result.status == "cancelled" and outcome.attempts):
        if is_gated:
            call.ctx.run.restore([doubt_mark(call)], {})
        return
    else:
        has_run = outcome.attempts or outcome.is_cached
        is_undone = not has_run or (not is_gated and may_run_again(call, ticket, result))
    unseen_by = setup.after_tool.lacks(record.request.resume_data.get("after_tool", ()))
    ended = _stored(result, unseen_by=unseen_by)
    if ticket.record is None:
        effects = setup.effects
        change = effects.changing(record.approval_id, partial(finished, outcome=ended))
        commit.add(setup.home, effects.forgetting(record.approval_id) if is_undone else change)
    elif is_undone:
        await setup.approvals.reopen(record.approval_id, starts=record.starts + 1)
    elif (approvals := joinable(setup)) is not None:
        ending = partial(finished, outcome=ended)
        commit.add(approvals.state, approvals.changing(record.approval_id, ending))
    else:
        await setup.approvals.finish(record.approval_id, ended)


def _is_told_as_final(call: Call, ticket: Ticket, result: ToolResult) -> bool:
    """Whether an approved call was stopped, and must never run now that a model hears so."""
    record, resumed = ticket.record, call.ask.resumed
    assert record is not None
    if record.status != "approved" or record.consumed or (resumed and resumed.is_unsaved):
        return False
    if result.error is None:
        return True
    is_same_call = ticket.decision or resumed or past.was_asked_alike(call, record)
    is_passing = result.error.retryable or result.status in ("pending", "cancelled")
    return bool(call.ask.is_a_models and is_same_call and not is_passing and not call.ask.behind)


def _leave_with_parent(call: Call, ticket: Ticket, outcome: Outcome, result: ToolResult) -> None:
    """A function that parks starts over, and must then get what its earlier calls gave."""
    parent = call.identity.parent
    if parent is None or call.route.is_journalled or call.setup.deferred is None:
        return
    if (inner := parent.spec.inner) is not None and inner.tools is not None:
        return  # it keeps its own progress
    if not may_run_again(call, ticket, result):
        ended = None if outcome.is_cut_short else _stored(result)
        parent.unsaved = parent.unsaved or []
        parent.unsaved.append(effect_of(call, ticket).model_copy(update={"outcome": ended}))
        call.ctx.run.restore([past.mark_of(call)], {})


def _stored(result: ToolResult, **more: Any) -> CallOutcome:
    return CallOutcome(
        value=pack(result.value), error=result.error, finished_at=time.time(), **more
    )
