"""AutoGen: tools, model spend and compression."""

from ._compression import autogen_model_context
from ._integration import INTEGRATION, AutoGenIntegration
from ._tools import AutoGenCall, autogen_tool, autogen_tools
from ._usage import autogen_meter

__all__ = [
    "INTEGRATION",
    "AutoGenCall",
    "AutoGenIntegration",
    "autogen_meter",
    "autogen_model_context",
    "autogen_tool",
    "autogen_tools",
]
