"""Semantic Kernel: kernel functions, approvals through a filter, and model spend."""

from ._approvals import approval_filter
from ._integration import INTEGRATION, SemanticKernelIntegration
from ._tools import kernel_function, kernel_plugin
from ._usage import semantic_kernel_meter

__all__ = [
    "INTEGRATION",
    "SemanticKernelIntegration",
    "approval_filter",
    "kernel_function",
    "kernel_plugin",
    "semantic_kernel_meter",
]
