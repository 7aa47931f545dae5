"""The entry point."""

from agent_adapter.integrations.base import IntegrationBase

from ._govern import govern_tool
from ._tools import TARGET, autogen_tool, bind_context


class AutoGenIntegration(IntegrationBase):
    """Exports `BaseTool`s. AutoGen has no gate, so approvals go to the executor's port."""

    name = TARGET
    extra = "autogen"
    requires = ("autogen_core", "autogen_agentchat")
    export_tool = staticmethod(autogen_tool)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)


INTEGRATION = AutoGenIntegration()
