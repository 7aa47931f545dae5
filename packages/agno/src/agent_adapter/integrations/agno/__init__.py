"""Agno: tools, approvals through its confirmations, model spend and compression."""

from ._approvals import resolve_requirements
from ._compression import agno_compressed_model
from ._integration import INTEGRATION, AgnoIntegration
from ._tools import agno_function, agno_functions
from ._usage import agno_meter

__all__ = [
    "INTEGRATION",
    "AgnoIntegration",
    "agno_compressed_model",
    "agno_function",
    "agno_functions",
    "agno_meter",
    "resolve_requirements",
]
