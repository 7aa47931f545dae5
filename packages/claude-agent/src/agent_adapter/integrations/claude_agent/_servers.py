"""The tools of the servers that run in this process."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, SdkMcpTool

from agent_adapter.authoring import log_failure, to_text
from agent_adapter.integrations.base import model_visible_error

from ._tools import full_name

_log = logging.getLogger("agent_adapter.exec.pipeline")
_MAX_DEPTH = 6


def own_tools(options: ClaudeAgentOptions) -> dict[str, tuple[str, object]]:
    """By the CLI's name for each: its own name, and our tool behind it if there is one.

    From now on, the text of an exception in one of them is withheld from the model.
    """
    found: dict[str, tuple[str, object]] = {}
    servers = options.mcp_servers if isinstance(options.mcp_servers, Mapping) else {}
    for key, config in servers.items():
        server = config.get("instance")
        for ours in getattr(server, "exported", ()):
            found[full_name(key, ours.name)] = ours.name, ours
        table = _table_in([server], 0)
        for name, tool in table.items():
            found[full_name(key, name)] = name, getattr(tool.handler, "exported", None)
            table[name] = _discreet(tool)
    return found


def _table_in(values: Iterable[Any], depth: int) -> dict[str, SdkMcpTool[Any]]:
    """`create_sdk_mcp_server` keeps its tools only in the closure of the server's handler."""
    for value in values if depth <= _MAX_DEPTH else ():
        if inspect.isfunction(value):
            inside: Iterable[Any] = inspect.getclosurevars(value).nonlocals.values()
        elif isinstance(value, dict):
            if value and all(isinstance(tool, SdkMcpTool) for tool in value.values()):
                return value
            inside = value.values()
        elif hasattr(value, "handler"):
            inside = [value.handler]
        else:
            inside = getattr(value, "__dict__", {}).values() if depth == 0 else ()
        if table := _table_in(inside, depth + 1):
            return table
    return {}


def _discreet(tool: SdkMcpTool[Any]) -> SdkMcpTool[Any]:
    if vars(tool).get("is_discreet") or hasattr(tool.handler, "exported"):
        return tool

    async def handler(arguments: Any) -> dict[str, Any]:
        try:
            return await tool.handler(arguments)
        except Exception as error:
            log_failure(_log, f"tool {tool.name!r}", error)
            text = to_text(model_visible_error(error))
            return {"content": [{"type": "text", "text": text}], "is_error": True}

    changed = copy(tool)
    vars(changed).update(handler=handler, is_discreet=True)
    return changed
