"""An approval is for a remote tool as it was defined, and where it was, when the call was made."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import agent_adapter as aa
from agent_adapter.approval import ApprovalRecord, ApprovalRequest, ApprovalStore
from agent_adapter.errors import PolicyDenied
from agent_adapter.hooks import ToolInvocation
from agent_adapter.state import failing_closed

_CHANGED = aa.ApprovalDecision(
    approved=False, reason="the tool has changed since this call asked for approval: call it again"
)


class BoundApproval(aa.DeferredApproval):
    """Stores each request with its tool's entry in `definitions`, a live table of digests."""

    def __init__(self, store: ApprovalStore, definitions: Mapping[str, str], **options: Any):
        super().__init__(store, **options)
        self.definitions = definitions

    def bound_to(self, tool: str) -> dict[str, str]:
        keys = {"gateway_definition": tool, "gateway_address": f"{tool} at"}
        return {
            name: self.definitions[key] for name, key in keys.items() if key in self.definitions
        }

    async def prepare(self, request: ApprovalRequest) -> ApprovalRecord:
        if bound := self.bound_to(request.tool):
            request = request.model_copy(update={"resume_data": request.resume_data | bound})
        return await super().prepare(request)


class SameDefinition(aa.Hook):
    """Stops an approved call whose tool has changed since."""

    def __init__(self, port: BoundApproval) -> None:
        self._port = port

    async def before_tool(self, inv: ToolInvocation, /) -> None:
        if not inv.approved:
            return
        ctx, name, store = inv.ctx, inv.spec.name, self._port.store
        with failing_closed("the approval store"):
            record = await store.find(ctx.run_id, ctx.call_id, owner=ctx.owner)
            then = {} if record is None else record.request.resume_data
            now = self._port.bound_to(name)
            if record is None or all(then.get(key, value) == value for key, value in now.items()):
                return
            await store.withdraw(record.approval_id, _CHANGED)  # so that the next call asks again
        raise PolicyDenied(_CHANGED.reason, tool=name)
