"""The entry point."""

from agent_adapter.integrations.base import IntegrationBase

from ._govern import govern_tool
from ._threads import carry_context
from ._tools import TARGET, camel_tool


class CamelIntegration(IntegrationBase):
    """Exports `FunctionTool`s. CAMEL has no gate, and tells a tool nothing but its arguments."""

    name = TARGET
    extra = "camel"
    requires = ("camel",)
    export_tool = staticmethod(camel_tool)
    govern_tool = staticmethod(govern_tool)


carry_context()
INTEGRATION = CamelIntegration()
