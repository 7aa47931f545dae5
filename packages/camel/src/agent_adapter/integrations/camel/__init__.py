"""CAMEL: tools and model spend."""

from ._integration import INTEGRATION, CamelIntegration
from ._tools import camel_tool, camel_tools, openai_tool_schema
from ._usage import camel_meter

__all__ = [
    "INTEGRATION",
    "CamelIntegration",
    "camel_meter",
    "camel_tool",
    "camel_tools",
    "openai_tool_schema",
]
