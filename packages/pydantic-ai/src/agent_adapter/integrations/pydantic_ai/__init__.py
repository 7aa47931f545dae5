"""Pydantic AI: tools, approvals through its deferred requests, model spend and compression."""

from ._approvals import resolve_deferred
from ._compression import pydantic_ai_history_processor
from ._integration import INTEGRATION, PydanticAIIntegration
from ._tools import pydantic_ai_tool, pydantic_ai_tools
from ._usage import pydantic_ai_meter

__all__ = [
    "INTEGRATION",
    "PydanticAIIntegration",
    "pydantic_ai_history_processor",
    "pydantic_ai_meter",
    "pydantic_ai_tool",
    "pydantic_ai_tools",
    "resolve_deferred",
]
