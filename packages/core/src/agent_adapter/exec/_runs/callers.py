"""Storing the caller with a parked call, and becoming that caller again to resume it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_adapter._context import Principal, ToolContext
from agent_adapter._stored_values import pack, unpack
from agent_adapter.approval._records import ApprovalRecord, ApprovalRequest, Caller

from .standing import restore

if TYPE_CHECKING:
    from agent_adapter._run_state import RunState

RUN_NOTE = "run"


def caller_of(ctx: ToolContext) -> Caller:
    """Return the caller of a context, in the form that is stored.

    Args:
        ctx: The run and the caller.
    """
    principal = ctx.principal
    return Caller(
        owner=ctx.owner,
        user_id=ctx.user_id,
        thread_id=ctx.thread_id,
        principal_id=None if principal is None else principal.id,
        scopes=() if principal is None else tuple(sorted(principal.scopes)),
        claims=None if principal is None else pack(dict(principal.claims)),
        state=pack(dict(ctx.state)),
        parent_call_id=ctx.parent_call_id,
    )


def owners_named(caller: str, principal: str = "") -> list[str]:
    """The owners that a user's or a principal's id stands for; or that user's under `principal`.

    Args:
        caller: The id of a user or of a principal.
        principal: The principal that the user came through, if that is known.
    """
    forms = [(caller, principal)] if principal else [(caller, ""), ("", caller), (caller, caller)]
    return [ToolContext(user_id=u, principal=Principal(p) if p else None).owner for u, p in forms]


def context_of(request: ApprovalRequest, extras: dict[str, Any] | None = None) -> ToolContext:
    """Make the context in which a parked call goes on, as its own caller.

    Args:
        request: The call that waits for a decision.
        extras: Live objects for the tool.
    """
    return context_for(request.caller, request.run_id, request.call_id, extras)


def context_for(
    caller: Caller, run_id: str, call_id: str, extras: dict[str, Any] | None
) -> ToolContext:
    """Make a context from a stored caller.

    Args:
        caller: What `caller_of` gave.
        run_id: The id of the run.
        call_id: The id of the call.
        extras: Live objects for the tool.
    """
    principal = None
    if caller.principal_id is not None:
        claims = unpack(caller.claims) or {}
        principal = Principal(caller.principal_id, frozenset(caller.scopes), claims)
    return ToolContext(
        run_id=run_id,
        call_id=call_id,
        state=unpack(caller.state) or {},
        extras={} if extras is None else extras,
        thread_id=caller.thread_id,
        user_id=caller.user_id,
        principal=principal,
        parent_call_id=caller.parent_call_id,
    )


def restore_run(run: RunState, record: ApprovalRecord) -> None:
    restore(run, record.request.resume_data.get(RUN_NOTE))
    restore(run, record.notes.get(RUN_NOTE))


def made_as(record: ApprovalRecord) -> str:
    """The digest of the call as it was made, before any hook replaced its arguments."""
    return str(record.request.resume_data.get("made_as") or record.args_digest)
