"""LlamaIndex: tools and model spend."""

from ._integration import INTEGRATION, LlamaIndexIntegration
from ._tools import llamaindex_tool, llamaindex_tools
from ._usage import llamaindex_meter

__all__ = [
    "INTEGRATION",
    "LlamaIndexIntegration",
    "llamaindex_meter",
    "llamaindex_tool",
    "llamaindex_tools",
]
