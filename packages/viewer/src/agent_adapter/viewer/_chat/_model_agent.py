"""The agent that a chat has when it is given only a model: the tool loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from agent_adapter import File, Image, Message, Registry, ToolError, run_tool_loop
from agent_adapter.chat import ChatMessage, ChatSession
from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text
from agent_adapter.models import LLMPort

_MAX_INLINE_CHARS = 100_000


def as_message(message: ChatMessage) -> Message:
    """Images and PDFs go along as they are, and any other file as its text."""
    texts, parts = [message.text], list[Image | File]()
    for file in message.attachments:
        if file.media_type in ("image/png", "image/jpeg", "image/gif", "image/webp"):
            parts.append(Image(file.path.read_bytes(), file.media_type))
        elif file.media_type == "application/pdf":
            parts.append(File(file.path.read_bytes(), file.media_type, file.name))
        else:
            try:
                text = read_text(file.path)
            except ConfigError:
                text = f"({file.size} bytes that are not text)"
            cut = "\n(the rest is left out)" * (len(text) > _MAX_INLINE_CHARS)
            texts.append(f"Attached file {file.name}:\n{text[:_MAX_INLINE_CHARS]}{cut}")
    return Message(role="user", content="\n\n".join(filter(None, texts)), parts=tuple(parts))


@dataclass(frozen=True)
class ModelAgent:
    model: LLMPort
    registry: Registry
    system: str
    max_steps: int
    streams: bool

    async def reply(
        self, history: list[Message], session: ChatSession, on_text: Callable[[str], None]
    ) -> None:
        """Add the turn to `history`, if it ends in an answer."""
        facts = "".join(f"\n- {hit.record.text}" for hit in session.memories)
        system = "\n\n".join(filter(None, [self.system, facts and f"Notes on this user:{facts}"]))
        opening = [Message(role="system", content=system)] * bool(system)
        result = await run_tool_loop(
            self.model,
            self.registry,
            [*opening, *history],
            executor=session.executor,
            ctx=session.context(),
            max_steps=self.max_steps,
            stage="chat",
            on_text=on_text if self.streams else None,
        )
        if not self.streams:
            on_text(result.final.text)
        if result.finish != "stop":
            raise ToolError(f"the model had no answer after {self.max_steps} steps (max_steps)")
        history[:] = result.messages[len(opening) :]
