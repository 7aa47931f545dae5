"""Asking an approval port before the kernel invokes a model's call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from semantic_kernel.filters import AutoFunctionInvocationContext
from semantic_kernel.functions import FunctionResult

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import GateCall, ask_inline
from agent_adapter.runtime import new_id

from ._tools import PLUGIN, TURN_KEY, ExportedFunction, bind_context

Next = Callable[[AutoFunctionInvocationContext], Awaitable[None]]
Filter = Callable[[AutoFunctionInvocationContext, Next], Coroutine[Any, Any, None]]


@checks_types
def approval_filter(
    port: ApprovalPort, registry: Registry, *, plugin: str | None = PLUGIN
) -> Filter:
    """For `kernel.add_filter("auto_function_invocation", ...)`: `port` decides gated calls.

    It looks only at the tools of `registry` in `plugin`, or in any plugin if that is None.

    Args:
        port: Decides the calls that need approval.
        registry: The tools.
        plugin: The plug-in that holds those tools; None is any.
    """

    async def approve(context: AutoFunctionInvocationContext, next: Next) -> None:
        function = context.function
        if (
            isinstance(function, ExportedFunction)
            and plugin in (None, function.plugin_name)
            and function.name in registry
        ):
            arguments = function.own_arguments(context.arguments)
            made = context.function_call_content
            turn = made.metadata.setdefault(TURN_KEY, new_id()) if made else ""
            call = GateCall(function.exported, arguments, bind_context(context), turn)
            if not (answer := await ask_inline(port, call)).allowed:
                result = FunctionResult(function=function.metadata, value=answer.text)
                context.function_result = result
                return
        await next(context)

    return approve
