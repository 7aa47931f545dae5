"""The edits that `can_use_tool` has made. The CLI passes them on, but does not tell the model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agent_adapter import ToolResult
from agent_adapter.integrations.base import ExportedTool
from agent_adapter.runtime import current_context

MAX_EDITS = 1000
_edits: dict[str, None] = {}


def note_edit(tool: ExportedTool, arguments: Mapping[str, Any]) -> None:
    _edits[_key(tool, arguments)] = None
    for oldest in list(_edits)[:-MAX_EDITS]:
        _edits.pop(oldest, None)


def with_edit(
    tool: ExportedTool, arguments: Mapping[str, Any] | None, result: ToolResult
) -> ToolResult:
    """`result`, which tells of the edit if `arguments` came from one."""
    if _edits and (key := _key(tool, arguments or {})) in _edits:
        _edits.pop(key, None)
        if result.edited is None and result.attempts:
            result.edited = tool.spec.shown(tool.spec.bind(arguments).json)
    return result


def _key(tool: ExportedTool, arguments: Mapping[str, Any]) -> str:
    ctx = current_context()
    session = ctx and [ctx.owner, ctx.run_id]
    return json.dumps([session, tool.name, arguments], sort_keys=True, default=str)
