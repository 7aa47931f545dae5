"""Reading, deciding and resuming parked calls, and settling those in doubt."""

from __future__ import annotations

import json
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

from agent_adapter import Executor, Principal, ToolResult
from agent_adapter.approval import ApprovalDecision, ApprovalRecord, ApprovalStore, as_decision
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import (
    ApprovalAlreadyUsed,
    ApprovalNotFound,
    Forbidden,
    ToolNotFound,
    ToolUsageError,
)
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.runtime import call_off_loop
from agent_adapter.state import failing_closed

from ._auth import APPROVER_SCOPE, DecisionAuthorizer, is_invoker
from ._bodies import (
    ID_PATTERN,
    DecisionBody,
    Invalid,
    SettlementBody,
    choice,
    matching,
    number,
    parse,
)
from ._callers import VIA_HTTP, context_of
from ._keys import Keys
from ._messages import ServiceResponse
from ._results import result_response
from ._routes import Asked

STATUSES = ("pending", "approved", "denied")
IN_DOUBT = "in_doubt"
MAX_LISTED = 1000


class Desk:
    def __init__(
        self,
        executor: Executor,
        store: ApprovalStore | None,
        authorize: DecisionAuthorizer | None,
        keys: Keys,
    ) -> None:
        self._keys = keys
        self._executor = executor
        self._store = store
        self._authorize = authorize

    async def listing(self, asked: Asked) -> ServiceResponse:
        query, principal = asked.request.query, asked.principal
        status = choice("status", query.get("status", "pending"), *STATUSES, IN_DOUBT)
        limit = number("limit", query.get("limit", "100"), 1, MAX_LISTED)
        run_id = matching("run_id", query["run_id"], ID_PATTERN) if "run_id" in query else None
        shown: list[Any] = []
        with failing_closed("the approval store"):
            candidates = await self._candidates(principal, status, run_id, limit + 1)
        for record in candidates:
            may_decide = await self._may_decide(principal, record)
            if not record.overdue and (may_decide or is_invoker(principal, record)):
                shown.append(_view(record, principal, may_decide))
            if len(shown) > limit:
                break
        return ServiceResponse(200, {"approvals": shown[:limit], "more": len(shown) > limit})

    async def read(self, asked: Asked) -> ServiceResponse:
        record = await self._get(asked.name)
        may_decide = await self._may_decide(asked.principal, record)
        if not (may_decide or is_invoker(asked.principal, record)):
            raise Forbidden(f"this is another caller's call; reviewers need {APPROVER_SCOPE!r}")
        return ServiceResponse(200, _view(record, asked.principal, may_decide))

    async def decide(self, asked: Asked) -> ServiceResponse:
        body = parse(DecisionBody, asked.request, asked.body)
        record = await self._get(asked.name)
        if not await self._may_decide(asked.principal, record):
            raise Forbidden(f"you may not decide this call; reviewers need {APPROVER_SCOPE!r}")
        decision = ApprovalDecision(
            approved=body.approved,
            edited_args=body.edited_args if body.approved else None,
            reason=body.reason,
        )
        decision = as_decision(decision, asked.principal)
        async with self._running(record):
            result = await self._decide(record, decision)
        record = await self._get(asked.name)
        if record.decision is None and result is not None and result.exception is not None:
            raise result.exception  # the edit was refused, and the request is still open
        view = _view(record, asked.principal, True)
        if result is not None and result.error is not None and view["state"] == "approved":
            view["error"] = {"kind": result.error.kind, "message": result.error.message}
        return ServiceResponse(200, view)

    async def resume(self, asked: Asked) -> ServiceResponse:
        record = await self._get(asked.name)
        if not is_invoker(asked.principal, record):
            raise Forbidden("only the caller who made a call may resume it")
        if not self._runs_here(record):
            message = "a loop, a flow, a tool or another program made this call, and must resume it"
            raise RequestRefused(message, status=409, kind="not-resumable")
        if record.decision is None and not record.overdue:
            request = record.request
            ids = {"tool": request.tool, "run_id": request.run_id, "call_id": request.call_id}
            return ServiceResponse(202, {"status": "pending", **ids, "approval_id": asked.name})
        async with self._running(record):
            result = await self._executor.resume(record.approval_id)
        return result_response(result, record.request.run_id)

    async def settle(self, asked: Asked) -> ServiceResponse:
        body = parse(SettlementBody, asked.request, asked.body)
        given = {name: getattr(body, name) for name in body.model_fields_set}
        if len(given) != 1 or given.get("rerun") is False:
            raise Invalid(("body", "give exactly one of value, error and rerun: true"))
        record = await self._get(asked.name)
        if not await self._may_decide(asked.principal, record):
            raise Forbidden(f"you may not settle this call; reviewers need {APPROVER_SCOPE!r}")
        try:
            record = await self._executor.settle(asked.name, decided_by=asked.principal.id, **given)
        except ToolUsageError as error:
            raise RequestRefused(str(error), status=409, kind="not-in-doubt") from None
        return ServiceResponse(200, _view(record, asked.principal, True))

    async def is_waiting(self, approval_id: str) -> bool:
        record = await self._get(approval_id)
        return record.decision is None and not record.overdue

    async def is_stranded(self, approval_id: str) -> bool:
        """Whether the call has started, has no outcome, and no worker of this server runs it."""
        if await self._keys.may_be_running(approval_id):
            return False
        return (await self._get(approval_id)).in_doubt

    def _running(self, record: ApprovalRecord) -> AbstractAsyncContextManager[None]:
        return self._keys.running(record.approval_id) if self._runs_here(record) else nullcontext()

    async def _decide(
        self, record: ApprovalRecord, decision: ApprovalDecision
    ) -> ToolResult | None:
        runs_here = self._runs_here(record)
        if runs_here and decision.edited_args is not None and record.decision is None:
            # A resume stores an edit only once the policy and the hooks have passed it.
            return await self._executor.resume(record.approval_id, decision)
        try:
            await self._executor.decide(record.approval_id, decision)
        except ToolNotFound:
            message = "this server lacks the tool, so it cannot check an edit; approve or deny"
            raise Invalid(("edited_args", message)) from None
        if runs_here:
            with suppress(ApprovalAlreadyUsed):  # the caller's own retry came first
                return await self._executor.resume(record.approval_id)
        return None

    def _runs_here(self, record: ApprovalRecord) -> bool:
        """A loop, a flow or another service has rules and live objects that this one lacks."""
        request = record.request
        is_direct = request.kind == "tool" and not request.caller.parent_call_id
        is_known = request.tool in self._executor.registry
        return is_direct and is_known and request.caller.state == VIA_HTTP

    async def _get(self, approval_id: str) -> ApprovalRecord:
        matching("approval_id", approval_id, ID_PATTERN)
        with failing_closed("the approval store"):
            try:
                if self._store is None:
                    raise ApprovalNotFound(
                        "this server has no approval store, so it parks no calls"
                    )
                return await self._store.get(approval_id)
            except ApprovalNotFound:  # a call in doubt need not have had an approval
                for record in await self._executor.in_doubt():
                    if record.approval_id == approval_id:
                        return record
                raise

    async def _candidates(
        self, principal: Principal, status: Any, run_id: str | None, limit: int
    ) -> list[ApprovalRecord]:
        if status == IN_DOUBT:
            return [
                r for r in await self._executor.in_doubt() if run_id in (None, r.request.run_id)
            ]
        if self._store is None:
            return []
        if self._authorize is None and APPROVER_SCOPE not in principal.scopes:
            owner = context_of(principal).owner
            return await self._store.list(status, run_id=run_id, owner=owner)
        most = limit if self._authorize is None else None
        if status == "pending" and run_id is None:
            return await self._executor.pending(limit=most)
        return await self._store.list(status, run_id=run_id, limit=most)

    async def _may_decide(self, principal: Principal, record: ApprovalRecord) -> bool:
        is_approver = APPROVER_SCOPE in principal.scopes
        is_own = is_invoker(principal, record) or record.request.caller.user_id == principal.id
        if self._authorize is None or (is_own and not is_approver):
            return is_approver
        answer: object = await call_off_loop(self._authorize, principal, record)
        return answer is True


def _state_of(record: ApprovalRecord) -> str:
    if record.overdue or record.expired:
        return "expired"
    if record.outcome is not None:
        return "ok" if record.outcome.error is None else "error"
    return "started" if record.in_doubt else record.status


def _view(record: ApprovalRecord, reader: Principal, may_decide: bool) -> Any:
    request, decision, outcome = record.request, record.decision, record.outcome
    view: dict[str, Any] = {
        "approval_id": request.approval_id,
        "status": "denied" if record.overdue else record.status,
        "state": _state_of(record),
        "kind": request.kind,
        "tool": request.tool,
        "run_id": request.run_id,
        "call_id": request.call_id,
        "requested_by": request.caller.principal_id or request.caller.user_id,
        "arguments": (arguments := to_jsonable(request.shown_arguments)),
        "arguments_text": _legible(arguments),
        "hint": request.hint,
        "created_at": request.created_at,
        "expires_at": request.expires_at,
        "can_decide": may_decide and decision is None and not record.overdue,
    }
    if decision is not None:
        view["decision"] = decision.model_dump(exclude={"edited_args", "groups"})
        if decision.edited_args is not None:
            edited = request.model_copy(update={"arguments": decision.edited_args})
            view["decision"]["edited_args"] = edited.shown_arguments
    if outcome is not None and is_invoker(reader, record):  # a reviewer learns only the state
        if outcome.error is None:
            view["result"] = outcome.result
        else:
            view["error"] = {"kind": outcome.error.kind, "message": outcome.error.message}
    return to_jsonable(view)


def _legible(arguments: Any) -> str:
    """JSON that hides nothing: a browser would round long numbers and obey direction marks."""
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)
