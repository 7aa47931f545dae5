"""The entry point."""

from __future__ import annotations

from smolagents import local_python_executor  # type: ignore[import-untyped]

from agent_adapter.integrations.base import ContextThreads, IntegrationBase

from ._govern import govern_tool
from ._tools import TARGET, bind_context, smolagents_tool


class SmolagentsIntegration(IntegrationBase):
    """Exports `Tool`s, whose approvals are up to the executor's port."""

    name = extra = TARGET
    requires = ("smolagents",)
    export_tool = staticmethod(smolagents_tool)
    govern_tool = staticmethod(govern_tool)
    bind_context = staticmethod(bind_context)


# A `CodeAgent`'s code runs in such a pool, and smolagents has no hook on the way there.
local_python_executor.ThreadPoolExecutor = ContextThreads
INTEGRATION = SmolagentsIntegration()
