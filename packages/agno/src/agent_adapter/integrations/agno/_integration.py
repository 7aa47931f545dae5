"""The entry point."""

from __future__ import annotations

from functools import partial
from typing import Any

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.integrations.base import IntegrationBase

from ._approvals import resolve_requirements
from ._govern import govern_agent, govern_tool
from ._pauses import TARGET, bind_context
from ._tools import agno_function


class AgnoIntegration(IntegrationBase):
    """Exports `Function`s, whose approvals go through Agno's confirmations."""

    name = TARGET
    extra = "agno"
    requires = ("agno",)
    export_tool = staticmethod(agno_function)
    govern_tool = staticmethod(govern_tool)
    govern_agent = staticmethod(govern_agent)
    bind_context = staticmethod(bind_context)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> Any:
        """`resolve_requirements`, for `port` and `registry`."""
        return partial(resolve_requirements, port=port, registry=registry)


INTEGRATION = AgnoIntegration()
