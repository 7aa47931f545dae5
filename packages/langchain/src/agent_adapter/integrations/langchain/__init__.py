"""LangChain: our tools as its own, its tools as ours, and model spend."""

from ._content import tool_message
from ._import import import_langchain
from ._integration import INTEGRATION, LangChainIntegration
from ._replies import ended_early
from ._tools import structured_tool, structured_tools
from ._usage import langchain_meter

__all__ = [
    "INTEGRATION",
    "LangChainIntegration",
    "ended_early",
    "import_langchain",
    "langchain_meter",
    "structured_tool",
    "structured_tools",
    "tool_message",
]
