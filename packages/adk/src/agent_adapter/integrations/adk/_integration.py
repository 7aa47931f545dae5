"""The entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import resolve_confirmations
from ._flows import compile_flow
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, adk_tool, bind_context


class AdkIntegration(IntegrationBase):
    """Exports `BaseTool`s, whose approvals go through ADK's tool confirmations."""

    name = TARGET
    extra = "adk"
    requires = ("google.adk",)
    export_tool = staticmethod(adk_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)
    compile_flow = staticmethod(compile_flow)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`resolve_confirmations`, for `port` and `registry`."""
        return partial(resolve_confirmations, port=port, registry=registry)


INTEGRATION = AdkIntegration()
