"""The Claude Agent SDK: tools on an in-process MCP server, approvals and model spend."""

from ._approvals import ClaudeSdkBridge, can_use_tool, claude_sdk_bridge
from ._integration import INTEGRATION, ClaudeAgentIntegration
from ._tools import claude_sdk_server, claude_sdk_tool, claude_sdk_tools
from ._usage import ClaudeAgentMeter, claude_agent_meter

__all__ = [
    "INTEGRATION",
    "ClaudeAgentIntegration",
    "ClaudeAgentMeter",
    "ClaudeSdkBridge",
    "can_use_tool",
    "claude_agent_meter",
    "claude_sdk_bridge",
    "claude_sdk_server",
    "claude_sdk_tool",
    "claude_sdk_tools",
]
