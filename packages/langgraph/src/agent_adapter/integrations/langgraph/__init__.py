"""LangGraph: tool nodes, approvals that pause the graph, flows, model spend and compression."""

from ._approval import LangGraphApproval
from ._compressor import LangGraphCompressor, langgraph_compressor
from ._execution import one_use
from ._flows import compile_flow, run_compiled
from ._integration import INTEGRATION, LangGraphIntegration, langgraph_meter
from ._reducer import reducer
from ._tool_node import ToolNode, tool_node
from ._tool_task import ToolTask, fan_out, tool_task

__all__ = [
    "INTEGRATION",
    "LangGraphApproval",
    "LangGraphCompressor",
    "LangGraphIntegration",
    "ToolNode",
    "ToolTask",
    "compile_flow",
    "fan_out",
    "langgraph_compressor",
    "langgraph_meter",
    "one_use",
    "reducer",
    "run_compiled",
    "tool_node",
    "tool_task",
]
