"""Strands Agents: tools, an approval hook, model spend and compression."""

from ._approvals import strands_approval_hook
from ._compression import strands_compress_middleware
from ._integration import INTEGRATION, StrandsIntegration
from ._tools import strands_tool, strands_tools
from ._usage import strands_meter

__all__ = [
    "INTEGRATION",
    "StrandsIntegration",
    "strands_approval_hook",
    "strands_compress_middleware",
    "strands_meter",
    "strands_tool",
    "strands_tools",
]
