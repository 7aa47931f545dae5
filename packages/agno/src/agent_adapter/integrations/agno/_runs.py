"""Who holds a gated tool in each of the latest runs; Agno pauses without calling the tool."""

from __future__ import annotations

from dataclasses import dataclass

from agno.run import RunContext

from agent_adapter import ToolContext
from agent_adapter.integrations.base import ExportedTool
from agent_adapter.runtime import current_context

MAX_HOLDERS = 10_000


@dataclass(frozen=True, slots=True)
class Holder:
    tool: ExportedTool | None = None
    user_id: str = ""
    host: ToolContext | None = None


_holders: dict[tuple[str, str, str], Holder] = {}


def remember(tool: ExportedTool, run: RunContext) -> None:
    holder = Holder(tool, run.user_id or "", current_context())
    _holders[run.session_id, run.run_id, tool.name] = holder
    if len(_holders) > MAX_HOLDERS:
        _holders.pop(next(iter(list(_holders))), None)


def recall(session_id: str, run_id: str, name: str) -> Holder:
    return _holders.get((session_id, run_id, name), Holder())
