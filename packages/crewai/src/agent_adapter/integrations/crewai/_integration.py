"""The entry point."""

from agent_adapter.integrations.base import IntegrationBase

from ._tools import TARGET, bind_context, crewai_tool


class CrewAIIntegration(IntegrationBase):
    """Exports `BaseTool`s, whose approvals go to the executor's port."""

    name = TARGET
    extra = "crewai"
    requires = ("crewai",)
    export_tool = staticmethod(crewai_tool)
    bind_context = staticmethod(bind_context)


INTEGRATION = CrewAIIntegration()
