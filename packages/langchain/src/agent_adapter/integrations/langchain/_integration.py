"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._context import TARGET, bind_context
from ._govern import govern_tool
from ._graphs import govern_agent
from ._tools import structured_tool


class LangChainIntegration(IntegrationBase):
    """Exports `StructuredTool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("langchain_core",)
    export_tool = staticmethod(structured_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)


INTEGRATION = LangChainIntegration()
