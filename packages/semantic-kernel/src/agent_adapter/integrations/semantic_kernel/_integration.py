"""The entry point."""

from __future__ import annotations

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import Filter, approval_filter
from ._govern import govern_tool
from ._tools import TARGET, bind_context, kernel_function


class SemanticKernelIntegration(IntegrationBase):
    """Exports kernel functions, whose approvals go through an auto-invocation filter."""

    name = TARGET
    extra = "semantic-kernel"
    requires = ("semantic_kernel",)
    export_tool = staticmethod(kernel_function)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Filter:
        """`approval_filter`, for `port` and whichever plugin holds the functions."""
        return approval_filter(port, registry, plugin=None)


INTEGRATION = SemanticKernelIntegration()
