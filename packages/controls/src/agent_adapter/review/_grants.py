"""Approving in advance: a reviewer's grant stands in for their next approvals."""

from __future__ import annotations

import builtins
import time
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from agent_adapter import Executor, Principal
from agent_adapter import state as st
from agent_adapter.approval import (
    ApprovalDecision,
    ApprovalRecord,
    ApprovalRequest,
    PreparedApproval,
    StateApprovalStore,
    as_decision,
)
from agent_adapter.authoring import checks_types, require_amount, require_type
from agent_adapter.authoring.reviews import GRANT, context_of, decided, new_record
from agent_adapter.cache import digest
from agent_adapter.errors import ApprovalForbidden, ConfigError, ToolUsageError
from agent_adapter.runtime import new_id
from agent_adapter.tracing import Event, EventType, SinkHub, emit, make_event

_RUN_S = 86400.0
_LONGEST_S = 30 * 86400.0


class Grant(BaseModel):
    """A reviewer's approval of calls that one caller has yet to make."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    id: str
    """The id by which it is revoked."""
    tool: str
    """The tool that it covers."""
    caller: str
    """The user, or else the principal, whose calls it covers."""
    run_id: str | None
    """The one run in which it holds, if it is for a run."""
    granted_by: str
    """The reviewer."""
    groups: tuple[str, ...]
    """The reviewer's groups at that time."""
    approval_id: str
    """The request from which it was made."""
    created_at: float
    """When it was made, in seconds since 1970."""
    expires_at: float
    """When it ends, in seconds since 1970."""
    same: dict[str, Any] | None
    """The arguments that must be the same, as reviewers see them; None if all may differ."""
    any_of: tuple[str, ...] = ()
    """The arguments that may have any value."""
    up_to: dict[str, Any] = Field(default_factory=dict)
    """The arguments that may be any number from 0 to this."""
    owner: str = Field(repr=False)
    """The caller, as `ToolContext.owner` names it."""
    fingerprint: str = Field(repr=False, exclude=True, default="")
    """Stands for the tool's definition as the reviewer saw it."""
    reasons: tuple[str, ...] = Field(repr=False, exclude=True, default=())
    """Why the approved call asked. A call that asks for another reason is not covered."""
    excepted: tuple[str, ...] = Field(repr=False, exclude=True, default=())
    """Stands for the calls that were denied or waiting when it was made."""


class Grants:
    """The grants in an executor's approval store.

    A grant covers one tool and one caller, and only calls that ask for the reasons that the
    reviewer saw. It never covers a call that needs several approvers, one that a rule denies, or
    one just like a call that was denied or waiting when the grant was made.

    Args:
        executor: One that parks its calls in a state store.

    Raises:
        ConfigError: The executor does not park its calls in a state store.
    """

    def __init__(self, executor: Executor) -> None:
        port = require_type("executor", executor, Executor).approval
        store = port.store if isinstance(port, PreparedApproval) else None
        if not isinstance(store, StateApprovalStore):
            raise ConfigError("grants need an executor that parks calls in a state store: state=")
        self._store: StateApprovalStore = store
        self._state: st.StateStore = store.state
        self._sink: SinkHub = executor.sink

    async def for_run(self, approval_id: str, *, by: str | Principal) -> Grant:
        """Approve every later call of this request's tool in its run, for up to a day.

        Args:
            approval_id: A request that `by` has approved.
            by: The reviewer.

        Raises:
            ApprovalForbidden: `by` did not approve that request alone.
        """
        request, who = await self._approved(approval_id, by)
        return await self._add(request, who, _RUN_S, run_id=request.run_id, same=None)

    async def for_calls_like(
        self,
        approval_id: str,
        *,
        by: str | Principal,
        for_s: float = 3600.0,
        any_of: Iterable[str] = (),
        up_to: Iterable[str] = (),
    ) -> Grant:
        """Approve this caller's later calls with the same arguments, in any run, for a time.

        Args:
            approval_id: A request that `by` has approved. If they edited it, the edit counts.
            by: The reviewer.
            for_s: How many seconds it lasts; at most 30 days.
            any_of: The arguments that may have any value.
            up_to: The arguments that may be any number from 0 to the one that was approved.

        Raises:
            ApprovalForbidden: `by` did not approve that request alone.
            ToolUsageError: The call has no such argument, or one in `up_to` is no number.
            ConfigError: `for_s` is longer than 30 days.
        """
        if require_amount("for_s", for_s) > _LONGEST_S:
            raise ConfigError("a grant lasts at most 30 days: for longer, change the policy")
        request, who = await self._approved(approval_id, by)
        free, bounded = (
            [names] if isinstance(names, str) else [*names] for names in (any_of, up_to)
        )
        given = request.current_arguments
        if unknown := [name for name in (*free, *bounded) if name not in given]:
            raise ToolUsageError(f"the call has no argument {unknown[0]!r}: it has {[*given]}")
        if odd := [n for n in bounded if _number(request.shown_arguments[n]) is None]:
            raise ToolUsageError(f"up_to takes arguments that are numbers, and {odd[0]!r} is none")
        same = _without(given, [*free, *bounded])
        return await self._add(
            request,
            who,
            for_s,
            run_id=None,
            same=request.masked(same),
            fingerprint=digest(same),
            any_of=free,
            up_to={name: given[name] for name in bounded},
        )

    async def list(self) -> builtins.list[Grant]:
        """The grants in force, oldest first."""
        with st.failing_closed():
            return [Grant(**record.body) async for record in st.scan(self._state, GRANT)]

    @checks_types
    async def revoke(self, grant_id: str, *, by: str | Principal = "") -> bool:
        """End a grant on every worker at once; false if it had ended. Any reviewer may.

        Args:
            grant_id: The grant's `id`.
            by: Who ends it, for the audit log.
        """

        def plan(record: st.Record | None) -> tuple[builtins.list[st.Write], st.Record | None]:
            return [st.Delete(record.key, record.version)] if record else [], record

        with st.failing_closed():
            record = await st.update(self._state, [st.Key(GRANT, digest(grant_id))], plan)
        if record is not None:
            facts = {"tool": record.body["tool"], "grant_id": grant_id}
            facts["decided_by"] = as_decision(False, by).decided_by
            run_id = record.body["run_id"] or ""
            emit(self._sink, Event(EventType.GRANT_REVOKED, run_id, data=facts, owner=record.owner))
        return record is not None

    async def _approved(
        self, approval_id: str, by: str | Principal
    ) -> tuple[ApprovalRequest, ApprovalDecision]:
        """The request with the arguments that `by` approved, and that approval."""
        with st.failing_closed():
            record = await self._store.get(approval_id)
        request, decision, name = record.request, record.decision, as_decision(True, by).decided_by
        if request.kind != "tool":
            raise ToolUsageError("only a tool's call can be granted")
        if not (decision and decision.approved and name and not decision.grant_id):
            why = "a grant is made by a named reviewer, from a call that they have approved"
            raise ApprovalForbidden(why, approval_id=approval_id)
        if [vote.decided_by for vote in decision.voters] != [name]:
            why = "only a reviewer who has approved the call alone can make a grant from it"
            raise ApprovalForbidden(why, approval_id=approval_id)
        if decision.edited_args is not None:
            request = request.copy_with(amended=request.unmasked(decision.edited_args))
        return request, decision

    async def _add(
        self, request: ApprovalRequest, who: ApprovalDecision, for_s: float, **terms: Any
    ) -> Grant:
        owner, now = request.caller.owner, time.time()
        with st.failing_closed():
            await self._sink.ready()  # no grant that the audit log cannot hear of
            others = [
                digest(record.request.arguments)
                for status in ("pending", "denied")
                for record in await self._store.list(status, owner=owner, run_id=terms["run_id"])
                if record.request.tool == request.tool
            ]
            if request.amended is not None and request.amended != request.arguments:
                others.append(digest(request.arguments))  # to edit it was to refuse it as it was
            body: dict[str, Any] = terms | {
                "id": new_id("grant_"),
                "tool": request.tool,
                "caller": next(iter(request.caller.names), ""),
                "granted_by": who.decided_by,
                "groups": [*who.groups],
                "approval_id": request.approval_id,
                "created_at": now,
                "expires_at": now + for_s,
                "owner": owner,
                "reasons": _reasons(request),
                "excepted": others,
            }
            key, order = st.Key(GRANT, digest(body["id"])), f"{time.time_ns():020d}"
            labels = (digest(request.tool),)
            await self._state.commit(
                [st.Put(key, body, owner=owner, labels=labels, order=order, ttl=for_s)]
            )
        facts = {name: body[name] for name in ("tool", "approval_id", "expires_at")}
        facts |= {"grant_id": body["id"], "decided_by": who.decided_by}
        emit(self._sink, make_event(EventType.GRANT_CREATED, context_of(request), **facts))
        return Grant(**body)


async def granted(store: StateApprovalStore, request: ApprovalRequest) -> ApprovalRecord | None:
    """For the port: the call's record, stored as approved if it is new and a grant covers it.

    Args:
        store: Holds the requests and the grants.
        request: The call that needs a decision.
    """
    record, owner = new_record(request), request.caller.owner
    async for stored in st.scan(store.state, GRANT, owner=owner, label=digest(request.tool)):
        if _covers(grant := Grant(**stored.body), record.request):
            yes = ApprovalDecision(approved=True, groups=grant.groups, grant_id=grant.id)
            with suppress(ApprovalForbidden):  # it counts for as much as its reviewer would
                approved = decided(record, as_decision(yes, grant.granted_by))
                if approved is not None and approved.decision is not None:
                    return await store.restore(approved)
    return None


def _covers(grant: Grant, request: ApprovalRequest) -> bool:
    given = request.arguments
    if request.resume_data.get("may_repeat") or not {*_reasons(request)} <= {*grant.reasons}:
        return False
    if grant.run_id not in (None, request.run_id) or digest(given) in grant.excepted:
        return False
    for name, most in grant.up_to.items():
        number, ceiling = _number(given.get(name)), _number(most)
        if number is None or ceiling is None or not 0 <= number <= ceiling:
            return False
    rest = _without(given, [*grant.any_of, *grant.up_to])
    return grant.same is None or digest(rest) == grant.fingerprint


def _reasons(request: ApprovalRequest) -> list[str]:
    """Why it asks; and inside which agents, since each may have another tool of that name."""
    return [*filter(None, request.hint.split("; ")), str(request.resume_data.get("agents", []))]


def _without(arguments: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}


def _number(value: Any) -> Decimal | None:
    """Text counts, since that is how a `Decimal` is stored."""
    try:
        number = Decimal(str(value)) if type(value) in (int, float, str) else None
    except InvalidOperation:
        return None
    return number if number is not None and number.is_finite() else None
