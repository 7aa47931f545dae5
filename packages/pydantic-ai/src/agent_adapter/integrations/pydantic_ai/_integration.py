"""The entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import resolve_deferred
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, pydantic_ai_tool


class PydanticAIIntegration(IntegrationBase):
    """Exports `Tool`s, whose approvals go through Pydantic AI's deferred requests."""

    name = TARGET
    extra = "pydantic-ai"
    requires = ("pydantic_ai",)
    export_tool = staticmethod(pydantic_ai_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`resolve_deferred`, for `port`."""
        return partial(resolve_deferred, port=port)


INTEGRATION = PydanticAIIntegration()
