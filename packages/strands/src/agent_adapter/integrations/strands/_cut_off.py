"""Keeping Strands from turning arguments that it cannot parse into a call with none."""

from __future__ import annotations

import json
from functools import wraps
from typing import Any

from strands.event_loop import streaming

from agent_adapter.integrations.base import CUT_OFF_KEY


def mark_unreadable_calls() -> None:
    """Strands shows a call's text to no hook or tool, so this stands before its parser."""
    parse = streaming.handle_content_block_stop

    @wraps(parse)
    def marking(state: dict[str, Any], *args: Any, **options: Any) -> Any:
        text = (call := state.get("current_tool_use") or {}).get("input")
        try:
            if isinstance(text, str) and text.strip():
                json.loads(text)
        except ValueError:
            call["input"] = json.dumps({CUT_OFF_KEY: True})
        return parse(state, *args, **options)

    streaming.handle_content_block_stop = marking
