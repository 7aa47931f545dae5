"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._govern import govern_tool
from ._mends import mend_dspy
from ._tools import TARGET, bind_context, dspy_tool


class DSPyIntegration(IntegrationBase):
    """Exports `dspy.Tool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("dspy",)
    export_tool = staticmethod(dspy_tool)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)


mend_dspy()
INTEGRATION = DSPyIntegration()
