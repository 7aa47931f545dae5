"""The entry point."""

from agent_adapter.integrations.base import IntegrationBase

from ._govern import govern_tool
from ._tools import TARGET, ag2_tool, bind_context


class AG2Integration(IntegrationBase):
    """Exports `FunctionTool`s. The gate is a part of each tool: see `ag2_tool(approval=)`."""

    name = TARGET
    extra = "ag2"
    requires = ("ag2",)
    export_tool = staticmethod(ag2_tool)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)


INTEGRATION = AG2Integration()
