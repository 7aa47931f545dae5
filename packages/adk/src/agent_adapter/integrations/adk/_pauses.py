"""Whose calls this process has paused. Events name no user, and a client may have sent them."""

from __future__ import annotations

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from agent_adapter import ToolContext
from agent_adapter.integrations.base import ExportedTool

MAX_PAUSES = 1000


@dataclass(frozen=True, slots=True)
class Pause:
    tool: ExportedTool | None = None
    user_id: str = ""
    session_id: str = ""


_pauses: dict[bytes, Pause] = {}


def remember(tool: ExportedTool, arguments: dict[str, Any], native: ToolContext) -> None:
    pause = Pause(tool, native.user_id, native.thread_id)
    _pauses[_key(native.run_id, native.call_id, tool.name, arguments)] = pause
    for oldest in list(_pauses)[:-MAX_PAUSES]:
        _pauses.pop(oldest, None)


def recall(invocation_id: str, call_id: str, name: str, arguments: dict[str, Any]) -> Pause:
    return _pauses.get(_key(invocation_id, call_id, name, arguments), Pause())


def _key(*parts: object) -> bytes:
    return sha256(json.dumps(parts, sort_keys=True, default=str).encode()).digest()
