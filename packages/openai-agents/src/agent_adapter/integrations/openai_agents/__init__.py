"""The OpenAI Agents SDK: tools, approvals through its interruptions, and model spend."""

from ._approvals import resolve_interruptions
from ._integration import INTEGRATION, OpenAIAgentsIntegration
from ._tools import function_tool, function_tools
from ._usage import openai_agents_meter

__all__ = [
    "INTEGRATION",
    "OpenAIAgentsIntegration",
    "function_tool",
    "function_tools",
    "openai_agents_meter",
    "resolve_interruptions",
]
