"""Tool definitions and results for a host that calls Anthropic's API itself."""

from ._tools import (
    INTEGRATION,
    AnthropicIntegration,
    anthropic_tool,
    anthropic_tools,
    tool_result_blocks,
)

__all__ = [
    "INTEGRATION",
    "AnthropicIntegration",
    "anthropic_tool",
    "anthropic_tools",
    "tool_result_blocks",
]
