"""Removing Anthropic's thinking blocks, whose signatures cover everything before them."""

from __future__ import annotations

from typing import Any

from agent_adapter import Message

THINKING_TYPES = ("thinking", "redacted_thinking")


def without_thinking(message: Message) -> Message:
    """`message` itself if it has none. Other providers' reasoning and signatures stay."""
    raw = message.raw
    if raw is None or not any(map(_is_thinking, raw.items)):
        return message
    if raw.survives_edits:  # its port leaves out the blocks that an edit has made invalid
        return message
    items = tuple(item for item in raw.items if not _is_thinking(item))
    rest = raw.model_copy(update={"items": items}) if items else None
    return message.model_copy(update={"raw": rest})


def _is_thinking(item: dict[str, Any]) -> bool:
    return item.get("type") in THINKING_TYPES or bool(item.get("thinking_blocks"))
