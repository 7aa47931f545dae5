"""The inbox as the viewer serves it: whoever gets in may decide every call."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent_adapter import Principal
from agent_adapter.approval import ApprovalDecision, ApprovalRecord
from agent_adapter.errors import ToolNotFound, ToolUsageError
from agent_adapter.inbox import APPROVER_SCOPE, Inbox, InboxRequest, routes_of
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.runs import run_key


def as_reviewer(who: str | Principal) -> Principal:
    principal = Principal(who) if isinstance(who, str) else who
    return replace(principal, scopes=frozenset({*principal.scopes, APPROVER_SCOPE}))


class LocalInbox(Inbox):
    host: Principal | None = None
    """Who started the viewer. If it is set, anyone else answers only their own questions."""

    async def answer(
        self, who: Principal, method: str, path: list[str], query: Mapping[str, str], body: bytes
    ) -> Any:
        for route in routes_of(self):
            shape = ["{}" if part[0] == "{" else part for part in route.template.split("/")[1:]]
            # Every route has its id second.
            if (route.method, shape) == (method, [*path[:1], *["{}"][: len(path) - 1], *path[2:]]):
                return await route.answer(InboxRequest(who, "".join(path[1:2]), query, body))
        raise RequestRefused("there is no such page", status=404)

    async def may_decide(self, reviewer: Principal, record: ApprovalRecord) -> bool:
        is_free = record.request.question is None or self.host in (None, reviewer)
        return is_free or await super().may_decide(reviewer, record)

    async def context(self, reviewer: Principal, approval_id: str) -> dict[str, Any]:
        request = (await self.get(approval_id)).request
        run = {"run_key": run_key(request.run_id, request.caller.owner)}
        return await super().context(reviewer, approval_id) | run

    async def store_decision(
        self, record: ApprovalRecord, decision: ApprovalDecision
    ) -> dict[str, Any]:
        """The viewer often has no tools, so it also takes an edit that it cannot fully check."""
        if record.request.kind == "tool" or decision.edited_args is None:
            with suppress(ToolNotFound):  # an agent's own tools are in no executor's registry
                await self.executor.decide(record.approval_id, decision)
                return {}
        assert self.store is not None
        _require_same_shape(decision.edited_args or {}, record.request.shown_arguments)
        await self.store.decide(record.approval_id, decision)
        return {}


def _require_same_shape(edited: dict[str, Any], original: dict[str, Any]) -> None:
    """The first decision stands, so an edit that the tool refuses would leave its call stuck."""

    def kind(value: Any) -> type:
        return float if type(value) is int else type(value)

    faults = sorted(edited.keys() ^ original.keys()) or [
        name
        for name, value in original.items()
        if value is not None and kind(edited[name]) is not kind(value)
    ]
    if faults:
        raise ToolUsageError(
            f"an edit must keep each argument and its type; see {', '.join(faults)}"
        )
