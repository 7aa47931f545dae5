"""Pausing a run from inside a tool, for an approval that a policy or a hook wants."""

from __future__ import annotations

from typing import Any

from agent_framework import Content, FunctionInvocationContext
from agent_framework.exceptions import UserInputRequiredException

from agent_adapter import ToolContext
from agent_adapter.integrations.base import ExportedTool
from agent_adapter.runtime import new_id

TARGET = "agent_framework"
PAUSED_KEY = "agent_adapter_paused_calls"
"""In a session's state: the framework's id for each call of the reply that it paused on."""


def bind_context(context: FunctionInvocationContext) -> ToolContext:
    """The ids of the call and its session; the context is `extras["agent_framework"]`."""
    return ToolContext(
        call_id=context.metadata.get("call_id") or "",
        thread_id=context.session.session_id if context.session else "",
        extras={TARGET: context},
    )


async def past_the_gate(
    tool: ExportedTool, arguments: dict[str, Any], context: FunctionInvocationContext | None
) -> tuple[ToolContext | None, str]:
    """The call's ids and its turn; a call that needs an approval first pauses the run."""
    if context is None:
        return None, ""
    native = bind_context(context)
    paused = context.session.state.get(PAUSED_KEY, {}) if context.session else {}
    noted = paused.pop(native.call_id, "")
    # The framework gives its own id for the call only to function middleware.
    turn = str(context.metadata.get("function_call_occurrence_id") or noted)
    has_paused = context.function.approval_mode == "always_require"
    if has_paused or not native.call_id or "approval_response" in context.metadata:
        return native, turn
    if tool.is_answered(arguments, native, turn=turn):
        return native, turn
    if not await tool.needs_approval(arguments, native, turn=turn):
        return native, turn
    call = Content.from_function_call(native.call_id, context.function.name, arguments=arguments)
    call.id = turn or new_id("af-call-")
    raise UserInputRequiredException([Content.from_function_approval_request(call.id, call)])
