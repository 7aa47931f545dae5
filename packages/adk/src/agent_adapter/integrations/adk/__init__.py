"""Google ADK: tools, approvals through its confirmations, model spend and flows."""

from ._approvals import resolve_confirmations
from ._flow_answers import resume_message
from ._flow_runs import run_workflow
from ._flows import compile_flow
from ._integration import INTEGRATION, AdkIntegration
from ._tools import TARGET, adk_tool, adk_tools, bind_context
from ._usage import adk_meter

__all__ = [
    "INTEGRATION",
    "TARGET",
    "AdkIntegration",
    "adk_meter",
    "adk_tool",
    "adk_tools",
    "bind_context",
    "compile_flow",
    "resolve_confirmations",
    "resume_message",
    "run_workflow",
]
