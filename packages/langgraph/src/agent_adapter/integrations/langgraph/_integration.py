"""The entry point."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from agent_adapter import Executor, Registry, ToolContext
from agent_adapter.approval import ApprovalPort, PreparedApproval
from agent_adapter.integrations.base import IntegrationBase, ToolRunner
from agent_adapter.integrations.langchain import langchain_meter, structured_tool

from ._approval import LangGraphApproval
from ._execution import TARGET, bind_context
from ._flows import compile_flow
from ._tool_node import ToolNode, tool_node


class LangGraphIntegration(IntegrationBase):
    """Exports a registry as a `ToolNode`, and a single tool as LangChain's."""

    name = extra = TARGET
    requires = ("langgraph",)
    export_tool = staticmethod(structured_tool)
    bind_context = staticmethod(bind_context)
    compile_flow = staticmethod(compile_flow)

    def export(
        self, registry: Registry, *, executor: ToolRunner | None = None, **options: Any
    ) -> ToolNode:
        """`tool_node`."""
        return tool_node(registry, executor=executor, **options)

    def bind_approval(self, port: ApprovalPort, registry: Registry) -> ApprovalPort:
        """The executor's port: where `port` would park a call, this one pauses the graph."""
        if isinstance(port, PreparedApproval) and not isinstance(port, LangGraphApproval):
            return LangGraphApproval(store=port.store)
        return port


def langgraph_meter(
    executor: Executor | None = None, *, ctx: ToolContext | None = None
) -> BaseCallbackHandler:
    """For `callbacks=[...]`: bills each model call, and raises at the budget.

    Args:
        executor: Has the ledger and the budget; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return langchain_meter(executor, ctx=ctx, stage=TARGET)


INTEGRATION = LangGraphIntegration()
