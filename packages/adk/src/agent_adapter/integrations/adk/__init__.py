"""Google ADK: tools, approvals through its confirmations, and model spend."""

from ._approvals import resolve_confirmations
from ._integration import INTEGRATION, AdkIntegration
from ._tools import TARGET, adk_tool, adk_tools, bind_context
from ._usage import adk_meter

__all__ = [
    "INTEGRATION",
    "TARGET",
    "AdkIntegration",
    "adk_meter",
    "adk_tool",
    "adk_tools",
    "bind_context",
    "resolve_confirmations",
]
