"""Messages as text for a scorer or a summariser, and cutting text to size."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Literal

from agent_adapter import Message

from ._tokens import TokenMeter, json_text

Keep = Literal["start", "end", "start_and_end"]


def text_of(messages: Iterable[Message], *, roles: bool = False) -> str:
    """What the messages say and call, without their ids."""
    lines = []
    for message in messages:
        pieces = [message.content, *(part.placeholder for part in message.parts)]
        pieces += (f"calls {c.name}({json_text(c.arguments)})" for c in message.tool_calls)
        if said := "\n".join(filter(None, pieces)):
            speaker = f"{message.role} {message.name}".rstrip()
            lines.append(f"{speaker}: {said}" if roles else said)
    return "\n".join(lines)


def hashed(*texts: str) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))
    return digest.hexdigest()


def cut(message: Message, max_tokens: int, keep: Keep, meter: TokenMeter, hint: str = "") -> str:
    """Its text with a note in place of what does not fit; calls and media are not counted."""
    text = message.content

    def tokens(content: str) -> int:
        return meter.count([Message(role="user", content=content)])

    size, shorter = len(text), text
    while size and (used := tokens(shorter)) > max_tokens:
        size = min(size - 1, size * max_tokens // used)
        head = {"start": size, "end": 0, "start_and_end": size - size // 2}[keep]
        note = f"[{len(text) - size} characters cut{hint}]"
        shorter = "\n".join(filter(None, (text[:head], note, text[len(text) - size + head :])))
    return shorter
