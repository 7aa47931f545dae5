"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._tools import TARGET, bind_context, smolagents_tool


class SmolagentsIntegration(IntegrationBase):
    """Exports `Tool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("smolagents",)
    export_tool = staticmethod(smolagents_tool)
    bind_context = staticmethod(bind_context)


INTEGRATION = SmolagentsIntegration()
