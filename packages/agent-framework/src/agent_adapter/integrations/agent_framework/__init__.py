"""Microsoft Agent Framework: tools, approvals through its requests, and model spend."""

from ._approvals import resolve_approvals
from ._integration import INTEGRATION, AgentFrameworkIntegration
from ._tools import agent_framework_tool, agent_framework_tools
from ._usage import agent_framework_meter

__all__ = [
    "INTEGRATION",
    "AgentFrameworkIntegration",
    "agent_framework_meter",
    "agent_framework_tool",
    "agent_framework_tools",
    "resolve_approvals",
]
