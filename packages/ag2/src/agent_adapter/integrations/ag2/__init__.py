"""AG2: tools, approvals as tool middleware, model spend and compression."""

from ._compression import CompressAssemblyPolicy, ag2_compress_policy
from ._integration import INTEGRATION, AG2Integration
from ._tools import ag2_tool, ag2_tools
from ._usage import ag2_meter

__all__ = [
    "INTEGRATION",
    "AG2Integration",
    "CompressAssemblyPolicy",
    "ag2_compress_policy",
    "ag2_meter",
    "ag2_tool",
    "ag2_tools",
]
