"""The entry point."""

from __future__ import annotations

from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import strands_approval_hook
from ._cut_off import mark_unreadable_calls
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, strands_tool


class StrandsIntegration(IntegrationBase):
    """Exports `AgentTool`s, whose approvals a hook asks for just before the call."""

    name = TARGET
    extra = "strands"
    requires = ("strands",)
    export_tool = staticmethod(strands_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`strands_approval_hook`, for `port` and `registry`."""
        return strands_approval_hook(port, registry)


mark_unreadable_calls()
INTEGRATION = StrandsIntegration()
