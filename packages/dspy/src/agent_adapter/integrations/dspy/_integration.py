"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._tools import TARGET, bind_context, dspy_tool


class DSPyIntegration(IntegrationBase):
    """Exports `dspy.Tool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("dspy",)
    export_tool = staticmethod(dspy_tool)
    bind_context = staticmethod(bind_context)


INTEGRATION = DSPyIntegration()
