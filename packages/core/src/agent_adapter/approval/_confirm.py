"""Whether a tool's `confirm` rule asks for approval of a call."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from agent_adapter._control_flow import is_control_flow
from agent_adapter._logs import log_failure
from agent_adapter.errors import ToolUsageError
from agent_adapter.runtime._threads import call_off_loop

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._spec import ConfirmRule

_log = logging.getLogger("agent_adapter.approval")


async def evaluate_confirm(rule: ConfirmRule, call: ToolCall, ctx: ToolContext) -> bool:
    """Return whether a call needs approval.

    Args:
        rule: The tool's `confirm`.
        call: The call, with its validated arguments.
        ctx: The run and the caller.

    Raises:
        ToolUsageError: The rule raised, or returned something other than True or False.
    """
    if isinstance(rule, bool):
        return rule
    what = f"the confirm rule of tool {call.name!r}"
    try:
        answer: object = await call_off_loop(rule, call, ctx)
    except Exception as error:
        if is_control_flow(error):
            raise
        log_failure(_log, what, error)
        message = f"{what} failed with {type(error).__name__}; it is called as rule(call, ctx)"
        raise ToolUsageError(message, tool=call.name) from error
    if not isinstance(answer, bool):
        # A rule that forgot its `return` must not waive the approval.
        message = f"{what} must return True or False, got {type(answer).__name__}"
        raise ToolUsageError(message, tool=call.name)
    return answer
