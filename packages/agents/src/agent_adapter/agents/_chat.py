"""An agent as a chat agent."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TYPE_CHECKING

from agent_adapter import File, Image, Message
from agent_adapter.chat import Attachment, ChatAgent, ChatMessage, ChatSession
from agent_adapter.runtime import call_off_loop

from ._prompt import Instructions
from ._result import AgentResult
from ._setting import SETTING, setting
from ._thread import Thread

if TYPE_CHECKING:
    from ._base import BaseAgent

# A session's history is only text, so what else the thread knows goes in its state.
_KEPT = "agent_thread"


def chat_agent(agent: BaseAgent) -> ChatAgent:
    async def chat(message: ChatMessage, session: ChatSession) -> AsyncIterator[str]:
        state = {key: value for key, value in session.state.items() if key != _KEPT}
        thread = Thread.model_validate(
            {**session.state.get(_KEPT, {}), "id": session.id, "messages": session.history}
            | {"state": state}
        )
        executor, ctx = session.executor, session.context()
        ctx.state = {}
        if thread.parked is not None:
            result = await agent.resume(executor=executor, ctx=ctx, thread=thread)
            thread = _keep(result, session)
            if result.status == "pending":
                yield f"{_ending(result)} Send your message again after that."
                return
            yield f"{_ending(result) or result.messages[-1].content}\n\n"
        parts = tuple([await call_off_loop(_part, file) for file in message.attachments])
        said = Message(role="user", content=message.text, parts=parts)
        async with aclosing(agent.stream(said, executor=executor, ctx=ctx, thread=thread)) as reply:
            while True:
                with setting(instructions=_notes(session)):  # never across a yield
                    piece = await anext(reply, None)
                if piece is None:
                    break
                if isinstance(piece, AgentResult):
                    _keep(piece, session)
                if text := piece if isinstance(piece, str) else _ending(piece):
                    yield text

    chat.__name__ = agent.name
    return chat


def _notes(session: ChatSession) -> tuple[Instructions, ...]:
    """With what the chat recalled, as a function so that its braces are not placeholders."""
    facts, around = "".join(f"\n- {hit.record.text}" for hit in session.memories), SETTING.get()
    notes: list[Instructions] = [lambda _: f"Notes on this user:{facts}"] if facts else []
    return (*around.instructions, *notes)


def _keep(result: AgentResult, session: ChatSession) -> Thread:
    kept = result.thread.model_dump(mode="json", include={"format", "untrusted", "parked"})
    session.state.update({**result.state, _KEPT: kept})
    return result.thread


def _ending(result: AgentResult) -> str:
    if waiting := [request.tool for request in (*result.pending, *result.in_doubt)]:
        return f"Waiting for a decision on {', '.join(waiting)}."
    return "" if result.status == "done" else "Stopped at the limit of steps, with no answer."


def _part(file: Attachment) -> Image | File:
    kind = Image if file.media_type.startswith("image/") else File
    return kind(file.path.read_bytes(), file.media_type, file.name)
