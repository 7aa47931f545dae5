"""Tool definitions for a host that calls OpenAI's APIs itself."""

from ._tools import (
    INTEGRATION,
    OpenAIIntegration,
    chat_tool,
    chat_tools,
    responses_tool,
    responses_tools,
)

__all__ = [
    "INTEGRATION",
    "OpenAIIntegration",
    "chat_tool",
    "chat_tools",
    "responses_tool",
    "responses_tools",
]
