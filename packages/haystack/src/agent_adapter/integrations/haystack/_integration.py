"""The entry point."""

from __future__ import annotations

from agent_adapter.integrations.base import IntegrationBase

from ._approvals import confirmation_hook
from ._govern import govern_tool
from ._tools import TARGET, bind_context, haystack_tool


class HaystackIntegration(IntegrationBase):
    """Exports `Tool`s, whose approvals go through `confirmation_hook`."""

    name = extra = TARGET
    requires = ("haystack",)
    export_tool = staticmethod(haystack_tool)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)
    bind_approval = staticmethod(confirmation_hook)


INTEGRATION = HaystackIntegration()
