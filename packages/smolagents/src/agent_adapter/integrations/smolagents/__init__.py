"""smolagents: tools, model spend and compression."""

from ._compression import smolagents_compressed_model
from ._integration import INTEGRATION, SmolagentsIntegration
from ._tools import smolagents_tool, smolagents_tools
from ._usage import smolagents_meter

__all__ = [
    "INTEGRATION",
    "SmolagentsIntegration",
    "smolagents_compressed_model",
    "smolagents_meter",
    "smolagents_tool",
    "smolagents_tools",
]
