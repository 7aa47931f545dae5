"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, llamaindex_tool


class LlamaIndexIntegration(IntegrationBase):
    """Exports `FunctionTool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("llama_index.core",)
    export_tool = staticmethod(llamaindex_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)


INTEGRATION = LlamaIndexIntegration()
