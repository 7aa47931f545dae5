"""The Claude Agent SDK's own tools, and whole sessions, under an executor."""

from __future__ import annotations

from copy import copy
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, SdkMcpTool

from agent_adapter import ToolError
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import Governor, Manner

from ._kinds import refuse_hook_kinds
from ._session import Session, text_of
from ._tools import reply_of


def _value(output: dict[str, Any]) -> Any:
    text = text_of(output.get("content", ()))
    return ToolError(text) if output.get("is_error") or output.get("isError") else text


_MANNER = Manner(value=_value)


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A copy of an `SdkMcpTool` whose handler admits each call."""
    if not isinstance(tool, SdkMcpTool):
        governor.refuse(str(tool), "the CLI runs it, so govern the ClaudeAgentOptions")
        return tool
    if governor.covers(tool.handler):
        return tool
    # The server validates the arguments, by a schema that it makes from several short forms.
    given = tool.input_schema
    names = given if isinstance(given, dict) else getattr(given, "__annotations__", {})
    schema = names if "properties" in names else {"properties": {name: {} for name in names}}
    governed = governor.tool(tool.name, tool.description, schema, _MANNER, is_validated=True)

    async def handler(arguments: dict[str, Any]) -> dict[str, Any]:
        passage = await governed.call(tool.handler, arguments)
        return passage.output if passage.is_intact else reply_of(passage.result)

    vars(handler)["exported"] = governed
    changed = copy(tool)
    changed.handler = handler
    return changed


def govern_agent(agent: Any, governor: Governor) -> bool:
    """Add hooks to the options, or to those of a client that has not connected yet."""
    if isinstance(agent, ClaudeSDKClient):
        if getattr(agent, "_query", None) is not None:
            raise IntegrationError("this client is connected: govern its options before that")
        agent = agent.options
    if not isinstance(agent, ClaudeAgentOptions):
        return False
    refuse_hook_kinds(agent, governor)
    hooks = (hook for each in (agent.hooks or {}).get("PreToolUse", ()) for hook in each.hooks)
    sessions = (getattr(hook, "__self__", None) for hook in hooks)
    if not any(isinstance(s, Session) and governor.covers(s.governor) for s in sessions):
        Session(governor, agent).install()
    return True
