"""The entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import resolve_approvals
from ._govern import govern_agent, govern_tool
from ._pauses import TARGET, bind_context
from ._tools import agent_framework_tool


class AgentFrameworkIntegration(IntegrationBase):
    """Exports `FunctionTool`s, whose approvals go through the framework's approval requests."""

    name = TARGET
    extra = "agent-framework"
    requires = ("agent_framework",)
    export_tool = staticmethod(agent_framework_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`resolve_approvals`, for `port` and `registry`."""
        return partial(resolve_approvals, port=port, registry=registry)


INTEGRATION = AgentFrameworkIntegration()
