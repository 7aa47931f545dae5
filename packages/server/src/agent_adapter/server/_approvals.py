"""The inbox, and the running of the calls that came over REST once they are decided."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, partial
from typing import Any

from agent_adapter import Executor
from agent_adapter.approval import ApprovalDecision, ApprovalRecord
from agent_adapter.errors import ApprovalAlreadyUsed, Forbidden
from agent_adapter.inbox import (
    DecisionAuthorizer,
    Inbox,
    InboxRequest,
    InboxRoute,
    inbox_page,
    is_invoker,
    routes_of,
    state_of,
)
from agent_adapter.integrations.base.serving import RequestRefused

from ._bodies import require_json
from ._callers import VIA_HTTP
from ._keys import Keys
from ._messages import ServiceResponse
from ._oauth._browser import LOGIN, BrowserLogin
from ._results import pending_response, result_response
from ._routes import Asked, Route


class Desk(Inbox):
    def __init__(
        self,
        executor: Executor,
        authorize: DecisionAuthorizer | None,
        sign_out_url: str,
        keys: Keys,
    ) -> None:
        super().__init__(executor, authorize=authorize, sign_out_url=sign_out_url)
        self._keys = keys

    def routes(self, browser: BrowserLogin | None) -> list[Route]:
        login_url = browser.sign_in.url + LOGIN if browser else ""
        page = partial(_review_page, login_url, not browser or browser.sign_in.has_static_tokens)
        return [
            *map(_served, routes_of(self)),
            Route("/approvals/{approval_id}/resume", "POST", self._resume),
            Route("/review", "GET", page, is_public=True),
        ]

    async def store_decision(
        self, record: ApprovalRecord, decision: ApprovalDecision
    ) -> dict[str, Any]:
        # A question's call goes on when its caller, who has just answered, comes back to it.
        if not self._runs_here(record) or record.request.question is not None:
            return await super().store_decision(record, decision)
        approval_id, result = record.approval_id, None
        await super().store_decision(record, decision)
        if not await self.is_waiting(approval_id):
            async with self._keys.running(approval_id):
                with suppress(ApprovalAlreadyUsed):  # the caller's own retry came first
                    result = await self.executor.resume(approval_id)
        if result and result.error and state_of(await self.get(approval_id)) == "approved":
            return {"error": {"kind": result.error.kind, "message": result.error.message}}
        return {}

    async def is_waiting(self, approval_id: str) -> bool:
        return state_of(await self.get(approval_id)) == "pending"

    async def is_stranded(self, approval_id: str) -> bool:
        """Whether the call has started, has no outcome, and no worker of this server runs it."""
        if await self._keys.may_be_running(approval_id):
            return False
        return (await self.get(approval_id)).in_doubt

    async def _resume(self, asked: Asked) -> ServiceResponse:
        record = await self.get(asked.name)
        if not is_invoker(asked.principal, record):
            raise Forbidden("only the caller who made a call may resume it")
        if not self._runs_here(record):
            message = "a loop, a flow, a tool or another program made this call, and must resume it"
            raise RequestRefused(message, status=409, kind="not-resumable")
        request = record.request
        if state_of(record) == "pending":
            ids = {"tool": request.tool, "run_id": request.run_id, "call_id": request.call_id}
            return pending_response(ids, asked.name, request.question)
        async with self._keys.running(record.approval_id):
            result = await self.executor.resume(record.approval_id)
        return result_response(result, request.run_id)

    def _runs_here(self, record: ApprovalRecord) -> bool:
        """A loop, a flow or another service has rules and live objects that this one lacks."""
        request = record.request
        is_direct = request.kind != "node" and not request.caller.parent_call_id
        is_known = request.tool in self.executor.registry
        followers = request.resume_data.get("followers", ())
        is_followed = any(name.startswith("run:") for name in followers)
        return is_direct and is_known and request.caller.state == VIA_HTTP and not is_followed


def _served(route: InboxRoute) -> Route:
    async def handle(asked: Asked) -> ServiceResponse:
        if asked.body:
            require_json(asked.request)
        request = InboxRequest(asked.principal, asked.name, asked.request.query, asked.body)
        return ServiceResponse(200, await route.answer(request))

    return Route(route.template, route.method, handle)


@cache
def _page(sign_in_url: str, takes_tokens: bool) -> tuple[bytes, str]:
    return inbox_page(data={"sign_in_url": sign_in_url, "hides_token": not takes_tokens})


async def _review_page(sign_in_url: str, takes_tokens: bool, asked: Asked) -> ServiceResponse:
    html, policy = _page(sign_in_url, takes_tokens)
    headers = {"content-security-policy": policy, "referrer-policy": "same-origin"}
    return ServiceResponse(200, html, "text/html; charset=utf-8", headers)
