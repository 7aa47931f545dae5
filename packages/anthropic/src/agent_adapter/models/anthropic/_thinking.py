"""Keeping only the thinking that is still valid where it stands.

A reply's `raw.model` is `<model>#<digest of what the model was sent>`.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from ._definitions import Json


class Thought(dict[str, Any]):
    """A thinking block of the history, with the digest of what it followed, if that is known."""

    prefix = ""


def is_thinking(block: Json) -> bool:
    """Whether `block` is thinking, readable or redacted."""
    return block.get("type") in ("thinking", "redacted_thinking")


def drop_stale_thinking(kwargs: Json, *, drop_all: bool = False) -> tuple[Json, str]:
    """`kwargs` without the thinking whose prefix has changed, and the digest of what is left."""
    running = hashlib.sha256()

    def absorb(place: str, blocks: Iterable[Json] | str) -> None:
        for block in [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks:
            # Moving a cache breakpoint is no edit.
            fields = {name: value for name, value in block.items() if name != "cache_control"}
            running.update(json.dumps([place, fields], sort_keys=True, default=repr).encode())

    # A deferred tool is no part of the prefix until a result refers to it.
    absorb("tools", (tool for tool in kwargs.get("tools", ()) if not tool.get("defer_loading")))
    absorb("system", kwargs.get("system", ()))
    turns = []
    is_edited = False
    for turn in kwargs["messages"]:
        content = turn["content"]
        if turn["role"] == "assistant" and not isinstance(content, str):
            prefix, kept = running.hexdigest()[:32], []
            for block in content:
                if isinstance(block, Thought):
                    is_stale = block.prefix != prefix if block.prefix else is_edited
                    if is_stale or drop_all:
                        is_edited = True
                        continue
                kept.append(block)
            content = kept
        absorb(turn["role"], content)
        turns.append({**turn, "content": content})
    return {**kwargs, "messages": turns}, running.hexdigest()[:32]
