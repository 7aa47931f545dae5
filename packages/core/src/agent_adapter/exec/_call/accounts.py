"""What a call that has ended changes in its run's standing."""

from __future__ import annotations

from functools import partial

from agent_adapter.errors import RunLimitExceeded, Unavailable

from .._runs.standing import ASKING, ONCE, WAITING, Standing, holds_of, is_unsaved
from . import limits
from .call import Call, Outcome, Ticket
from .commit import Commit
from .reuse import TURN


def settle(call: Call, ticket: Ticket, outcome: Outcome, commit: Commit, is_open: bool) -> None:
    """Add the changes to `commit`. `is_open` says that the call's request can still be used."""
    if call.ask.behind and ticket.record is None:
        return  # it has not had its turn
    holds, own_hold = holds_of(call.ctx.run), WAITING + call.identity.id
    is_parked = outcome.is_parked
    has_run = bool(
        outcome.attempts or outcome.is_cached or outcome.is_replayed or holds.get(own_hold)
    )
    is_refused = outcome.is_waiting or isinstance(outcome.error, RunLimitExceeded)
    if ticket.owes_count and (is_parked or not is_refused):  # such as one that a hook blocked
        commit.edit_run(_count)
    if outcome.is_waiting:
        if outcome.attempts or (is_parked and ticket.record is None and call.route.is_counted):
            commit.edit_run(partial(_wait, call, has_run))
    elif own_hold in holds and (outcome.attempts or not has_run):
        commit.edit_run(lambda standing: standing["holds"].pop(own_hold, None))
    if ASKING + call.name in holds and outcome.attempts:
        commit.edit_run(lambda standing: standing["holds"].pop(ASKING + call.name, None))
    if ONCE + call.name in holds and not has_run and _frees_once(call, ticket, outcome, is_open):
        commit.edit_run(partial(_give_back, call))
    if (
        call.route.in_run
        and is_unsaved(call.ctx.run)
        and not isinstance(outcome.error, Unavailable)
    ):
        commit.save_run()


def _frees_once(call: Call, ticket: Ticket, outcome: Outcome, is_open: bool) -> bool:
    """Whether a call that has not run took its tool's single use, and has no more need of it."""
    if limits.was_counted(call, ticket):
        return not (is_open or outcome.is_waiting)
    return ticket.has_counted and not outcome.is_parked


def _count(standing: Standing) -> None:
    standing["calls"] += 1


def _wait(call: Call, has_run: bool, standing: Standing) -> None:
    # The keys are how a call with no id gets this one back. None at all says that it has not run.
    identity = call.identity
    keys = ("ran",) if call.ask.id or identity.around else identity.waiting_keys
    if identity.turn and identity.rejoins and not identity.around:
        keys = (*identity.waiting_keys, TURN + identity.turn)
    standing["holds"][WAITING + identity.id] = " ".join(keys) if has_run else ""
    if call.spec.once_per_run:
        standing["holds"].setdefault(ONCE + call.name, identity.id)


def _give_back(call: Call, standing: Standing) -> None:
    # A hold that came from a snapshot does not name its holder.
    if standing["holds"].get(ONCE + call.name) in (call.identity.id, ""):
        del standing["holds"][ONCE + call.name]
        standing["holds"].pop(ASKING + call.name, None)
