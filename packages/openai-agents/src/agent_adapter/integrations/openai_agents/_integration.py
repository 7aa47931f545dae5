"""The entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import resolve_interruptions
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, function_tool


class OpenAIAgentsIntegration(IntegrationBase):
    """Exports `FunctionTool`s, whose approvals go through the SDK's interruptions."""

    name = TARGET
    extra = "openai-agents"
    requires = ("agents",)
    export_tool = staticmethod(function_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`resolve_interruptions`, for `port`."""
        return partial(resolve_interruptions, port=port)


INTEGRATION = OpenAIAgentsIntegration()
