"""The entry point."""

from __future__ import annotations

from claude_agent_sdk import CanUseTool

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import can_use_tool
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, claude_sdk_tool


class ClaudeAgentIntegration(IntegrationBase):
    """Exports `SdkMcpTool`s; `claude_sdk_bridge` gives a whole server with its gate."""

    name = TARGET
    extra = "claude-agent"
    requires = ("claude_agent_sdk", "mcp")
    export_tool = staticmethod(claude_sdk_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> CanUseTool:
        """`can_use_tool`, for `port`."""
        return can_use_tool(port, registry)


INTEGRATION = ClaudeAgentIntegration()
