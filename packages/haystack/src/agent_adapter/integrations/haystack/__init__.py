"""Haystack: tools, approvals in an agent's hook, and model spend."""

from ._approvals import confirmation_hook
from ._integration import INTEGRATION, HaystackIntegration
from ._tools import haystack_tool, haystack_tools
from ._usage import haystack_meter

__all__ = [
    "INTEGRATION",
    "HaystackIntegration",
    "confirmation_hook",
    "haystack_meter",
    "haystack_tool",
    "haystack_tools",
]
