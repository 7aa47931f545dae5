"""Leaving out Claude's thinking where an edit of the history has made it invalid."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from agent_adapter import LLMRequest


def drop_stale_thinking(request: LLMRequest, kwargs: dict[str, Any]) -> str:
    """Take out of `kwargs` the thinking whose prefix has changed, and give the digest of the rest.

    A reply's `raw.model` holds that digest after a `#`.
    """
    running = hashlib.sha256()
    shown = [tool for tool in kwargs.get("tools", ()) if not tool.get("defer_loading")]
    running.update(json.dumps(shown, sort_keys=True, default=repr).encode())
    replies = (message for message in request.messages if message.role == "assistant")
    for turn in kwargs["messages"]:
        reply = next(replies, None) if turn["role"] == "assistant" else None
        prefix = reply.raw.model.partition("#")[2] if reply and reply.raw else ""
        if prefix and prefix != running.hexdigest()[:32]:
            turn.pop("thinking_blocks", None)
            turn.pop("reasoning_content", None)
        running.update(json.dumps(turn, sort_keys=True, default=repr).encode())
    return running.hexdigest()[:32]
