"""What a reviewer may see, and may do."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from agent_adapter import Executor, Principal, ToolContext
from agent_adapter.approval import (
    ApprovalDecision,
    ApprovalRecord,
    ApprovalStore,
    Grant,
    approval_context,
    as_decision,
)
from agent_adapter.authoring import checks_types, to_jsonable
from agent_adapter.authoring.reviews import record_of
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyDecided,
    ApprovalNotFound,
    Forbidden,
    ToolArgsInvalid,
    ToolNotFound,
    ToolUsageError,
)
from agent_adapter.integrations.base.serving import (
    ID_PATTERN,
    RequestInvalid,
    RequestRefused,
    matching,
)
from agent_adapter.runtime import call_off_loop
from agent_adapter.state import failing_closed

from . import _granting
from ._bodies import DecisionBody, SettlementBody
from ._exact import exactly
from ._listing import MAX_SEARCHED, Query
from ._views import is_invoker, is_open, row, whole

APPROVER_SCOPE = "approvals:decide"
DecisionAuthorizer = Callable[[Principal, ApprovalRecord], Awaitable[bool]]
Json = dict[str, Any]
_COMPARED = 100


@checks_types
class Inbox:
    """The parked calls of an executor, as JSON. It stores decisions, and runs nothing.

    Each method takes the `reviewer`, whom the host has signed in. Their id and their `groups`
    claim go into the decision. A host that does more with a decision overrides `store_decision`.

    Args:
        executor: Its approval port has the store, and its rules check an edit.
        authorize: Says who may decide a call, in place of `APPROVER_SCOPE`.
        sign_out_url: Where the page sends a reviewer who signs out of the host's own login.
    """

    def __init__(
        self,
        executor: Executor,
        *,
        authorize: DecisionAuthorizer | None = None,
        sign_out_url: str = "",
    ) -> None:
        self.executor = executor
        self.store: ApprovalStore | None = getattr(executor.approval, "store", None)
        self._authorize, self._sign_out_url = authorize, sign_out_url

    async def about(self, reviewer: Principal) -> Json:
        """Who is signed in, and how they sign out.

        Args:
            reviewer: The person whom the host has signed in.
        """
        return {
            "id": reviewer.id,
            "is_reviewer": self._may_review(reviewer),
            "sign_out_url": self._sign_out_url,
        }

    async def listing(self, reviewer: Principal, query: Mapping[str, str]) -> Json:
        """A page of the calls that `reviewer` made or may decide, for a URL's `query`.

        Args:
            reviewer: The person whom the host has signed in.
            query: The filters and the page, as the URL has them.
        """
        wanted, shown, read, last = Query.of(query), list[Json](), 0, None
        owner = None if self._may_review(reviewer) else ToolContext(principal=reviewer).owner
        has_overdue = has_more = False
        with failing_closed("the approval store"):
            async for position, record in wanted.records(self.executor, self.store, owner):
                has_overdue |= record.overdue
                is_match = not record.overdue and wanted.matches(record)
                may_decide = is_match and await self.may_decide(reviewer, record)
                is_shown = may_decide or (is_match and is_invoker(reviewer, record))
                is_full = is_shown and len(shown) == wanted.limit
                if has_more := is_full or (read == MAX_SEARCHED and wanted.is_search):
                    break
                if is_shown and wanted.is_brief:
                    shown.append(row(record, may_decide))
                elif is_shown:
                    shown.append(whole(record, reviewer, may_decide))
                read, last = read + 1, position
            if has_overdue:  # it denies them, so that the next list need not read past them
                await self.executor.pending(limit=read + 1)
        return {"approvals": shown, "more": has_more, "next": str(last) if has_more else None}

    async def read(self, reviewer: Principal, approval_id: str) -> Json:
        """One call, and what became of it.

        Args:
            reviewer: The person whom the host has signed in.
            approval_id: The id of the request for approval.

        Raises:
            Forbidden: It is another caller's call, and `reviewer` may not decide it.
        """
        record = await self.get(approval_id)
        may_decide = await self.may_decide(reviewer, record)
        if not (may_decide or is_invoker(reviewer, record)):
            raise Forbidden(f"this is another caller's call; reviewers need {APPROVER_SCOPE!r}")
        return whole(record, reviewer, may_decide)

    async def context(self, reviewer: Principal, approval_id: str) -> Json:
        """What was said before the call, how similar ones were decided, and the grants on offer.

        Args:
            reviewer: The person whom the host has signed in.
            approval_id: The id of the request for approval.
        """
        asked = await self._decidable(reviewer, approval_id, "see the context of")
        request = asked.request
        earlier, latest = [], Query.of({"status": "decided", "order": "newest"})
        with failing_closed("the approval store"):
            async for _, record in latest.records(self.executor, self.store, None):
                earlier.append(record)
                if len(earlier) == _COMPARED:
                    break
        alike = [r for r in earlier if r.request.tool == request.tool]
        allowed = [record for record in alike if await self.may_decide(reviewer, record)]
        said = [{"role": role, "text": text} for role, text in request.conversation]
        similar = approval_context(request, allowed)
        grants = {
            "offered": self._grants_on_offer(asked),
            "numbers": _granting.numbers_in(request.shown_arguments),
        }
        return dict(to_jsonable({"conversation": said, "similar": similar, "grants": grants}))

    async def decide(self, reviewer: Principal, approval_id: str, body: DecisionBody) -> Json:
        """Store a decision, a vote or an answer. One that is refused leaves the request open.

        Args:
            reviewer: The person whom the host has signed in.
            approval_id: The id of the request for approval.
            body: The reviewer's answer.

        Raises:
            Forbidden: The reviewer may not decide this call, or the call as they edited it.
            RequestInvalid: A number in the edit would be rounded.
            ApprovalAlreadyDecided: Another decision came first; the message says whose.
        """
        record = await self._decidable(reviewer, approval_id, "decide")
        edit = body.edited_args if body.approved else None
        if edit is not None and is_open(record):
            edit = await self._checked(reviewer, record, edit)
        if (grant := body.grant if body.approved else None) and is_open(record):
            arguments = record.request.shown_arguments if edit is None else edit
            _granting.require_offered(grant, self._grants_on_offer(record), arguments)
        decision = ApprovalDecision(
            approved=body.approved,
            edited_args=edit,
            reason=body.reason,
            answer=exactly(body.answer, None, "answer") if record.request.question else None,
            # Never a later one than that for which the reviewer's authority was checked.
            seen=record.request.revision if body.seen is None else body.seen,
        )
        try:
            more = await self.store_decision(record, as_decision(decision, reviewer))
        except ApprovalAlreadyDecided:
            raise _came_first(await self.get(approval_id)) from None
        if grant is not None:
            try:
                made = await _granting.make(self.executor, approval_id, reviewer, grant)
                more["grant"] = _granting.grant_view(made)
            except AdapterError as error:  # the approval stands, so this is no failed request
                more["grant_error"] = str(error)
        return whole(await self.get(approval_id), reviewer, True) | more

    async def store_decision(self, record: ApprovalRecord, decision: ApprovalDecision) -> Json:
        """Give the executor a decision that was authorized; returns more fields for the reply.

        Args:
            record: The stored request.
            decision: The reviewer's answer.

        Raises:
            RequestInvalid: The edit does not fit the tool.
        """
        try:
            await self.executor.decide(record.approval_id, decision)
        except ToolNotFound:
            message = "this server lacks the tool, so it cannot check an edit; approve or deny"
            raise RequestInvalid(("edited_args", message)) from None
        return {}

    async def settle(self, reviewer: Principal, approval_id: str, body: SettlementBody) -> Json:
        """Say what became of a call in doubt.

        Args:
            reviewer: The person whom the host has signed in.
            approval_id: The id of the request for approval.
            body: Whether it worked, failed or had no effect.

        Raises:
            RequestInvalid: The body does not give exactly one of those.
            RequestRefused: The call is not in doubt.
        """
        given = {name: getattr(body, name) for name in body.model_fields_set}
        if len(given) != 1 or given.get("rerun") is False:
            raise RequestInvalid(("body", "give exactly one of value, error and rerun: true"))
        await self._decidable(reviewer, approval_id, "settle")
        try:
            record = await self.executor.settle(approval_id, decided_by=reviewer.id, **given)
        except ToolUsageError as error:
            raise RequestRefused(str(error), status=409, kind="not-in-doubt") from None
        return whole(record, reviewer, True)

    async def grants(self, reviewer: Principal) -> Json:
        """The grants in force that `reviewer` made, or whose first call they may decide.

        Args:
            reviewer: The person whom the host has signed in.
        """
        return {"grants": [*map(_granting.grant_view, await self._grants_for(reviewer))]}

    async def revoke(self, reviewer: Principal, grant_id: str) -> Json:
        """End one of those grants.

        Args:
            reviewer: The person whom the host has signed in.
            grant_id: The grant's id.

        Raises:
            RequestRefused: It is not among them.
        """
        grants, known = _granting.grants_of(self.executor), await self._grants_for(reviewer)
        is_known = any(grant.id == grant_id for grant in known)
        if not (grants and is_known and await grants.revoke(grant_id, by=reviewer)):
            message = "you have no such grant: it may have ended, or have been revoked"
            raise RequestRefused(message, status=404, kind="not-found")
        return {"status": "revoked"}

    async def get(self, approval_id: str) -> ApprovalRecord:
        """Return the record of a request, or of a call in doubt.

        Args:
            approval_id: The id of the request for approval.

        Raises:
            ApprovalNotFound: There is none with this id.
        """
        matching("approval_id", approval_id, ID_PATTERN)
        with failing_closed("the approval store"):
            return await record_of(self.executor, self.store, approval_id)

    async def may_decide(self, reviewer: Principal, record: ApprovalRecord) -> bool:
        """Whether the host lets `reviewer` decide; a question is for its own caller alone.

        The request's `approvers` are checked later, by the store.

        Args:
            reviewer: The person whom the host has signed in.
            record: The stored request.
        """
        request, is_approver = record.request, APPROVER_SCOPE in reviewer.scopes
        is_own = reviewer.id in request.caller.names
        if request.question is not None:
            return is_own
        if self._authorize is None or (is_own and not is_approver):
            return is_approver
        if request.amended is not None:
            record = record.copy_with(request=request.copy_with(arguments=request.amended))
        answer: object = await call_off_loop(self._authorize, reviewer, record)
        return answer is True

    def _grants_on_offer(self, record: ApprovalRecord) -> list[str]:
        return _granting.on_offer(self.executor, record, is_bounded=self._authorize is not None)

    async def _grants_for(self, reviewer: Principal) -> list[Grant]:
        if (grants := _granting.grants_of(self.executor)) is None or not self._may_review(reviewer):
            return []
        found = []
        for grant in await grants.list():
            with suppress(ApprovalNotFound):
                is_theirs = self._authorize is None or grant.granted_by == reviewer.id
                if is_theirs or await self.may_decide(reviewer, await self.get(grant.approval_id)):
                    found.append(grant)
        return found

    def _may_review(self, reviewer: Principal) -> bool:
        return self._authorize is not None or APPROVER_SCOPE in reviewer.scopes

    async def _decidable(self, reviewer: Principal, approval_id: str, act: str) -> ApprovalRecord:
        record = await self.get(approval_id)
        if not await self.may_decide(reviewer, record):
            if record.request.question is not None:
                raise Forbidden("only the caller whom a tool has asked may answer its question")
            raise Forbidden(f"you may not {act} this call; reviewers need {APPROVER_SCOPE!r}")
        return record

    async def _checked(self, reviewer: Principal, record: ApprovalRecord, edit: Json) -> Json:
        request = record.request
        edit = dict(exactly(edit, request.current_arguments, "edited_args"))
        arguments = request.unmasked(edit)
        if request.kind == "tool" and request.tool in (registry := self.executor.registry):
            # As the tool will get them: a limit on 100 must hold for "100" too. Inside an agent,
            # the name can be another tool's, and then the executor has the say.
            with suppress(ToolArgsInvalid) if request.caller.parent_call_id else nullcontext():
                arguments = registry.get(request.tool).bind(arguments).json
            exactly(edit, arguments, "edited_args")
        edited = record.copy_with(request=request.copy_with(arguments=arguments, amended=None))
        if not await self.may_decide(reviewer, edited):
            raise Forbidden("you may not approve the call as you edited it, so it still waits")
        return edit


def _came_first(record: ApprovalRecord) -> ApprovalAlreadyDecided:
    assert record.decision is not None
    who = " and ".join(vote.decided_by for vote in record.decision.voters) or "someone"
    at = time.gmtime(record.decision.decided_at)
    return ApprovalAlreadyDecided(
        f"{who} {record.status} this call first, at {time.strftime('%Y-%m-%d %H:%M:%S', at)} UTC, "
        "and the first decision stands",
        approval_id=record.approval_id,
    )
