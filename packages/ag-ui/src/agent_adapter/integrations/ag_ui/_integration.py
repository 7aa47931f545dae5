"""Tools as AG-UI describes them."""

from __future__ import annotations

from ag_ui.core import Tool

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.integrations.base import IntegrationBase, ToolRunner

TARGET = "ag_ui"


class AGUIIntegration(IntegrationBase):
    """Exports descriptions, for a front end to draw calls by; `AGUIBridge` runs them."""

    name = TARGET
    extra = "ag-ui"
    requires = ("ag_ui",)

    def export_tool(
        self, spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
    ) -> Tool:
        """Return a tool as the front end knows it.

        Args:
            ctx: Is not used: the bridge gives each call its run.
        """
        shown = spec.tool_def()
        return Tool(name=shown.name, description=shown.description, parameters=shown.parameters)


INTEGRATION = AGUIIntegration()
