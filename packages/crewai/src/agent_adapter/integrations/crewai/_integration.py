"""The entry point."""

from agent_adapter.integrations.base import IntegrationBase

from ._cut_off import leave_unfinished_calls
from ._govern import govern_agent, govern_tool
from ._tools import TARGET, bind_context, crewai_tool


class CrewAIIntegration(IntegrationBase):
    """Exports `BaseTool`s, whose approvals go to the executor's port."""

    name = TARGET
    extra = "crewai"
    requires = ("crewai",)
    export_tool = staticmethod(crewai_tool)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)


leave_unfinished_calls()
INTEGRATION = CrewAIIntegration()
