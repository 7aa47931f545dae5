"""The contract of a chat agent."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from agent_adapter import Message, ToolContext
from agent_adapter.authoring.models import closing_stream
from agent_adapter.errors import ToolUsageError
from agent_adapter.exec import Executor
from agent_adapter.models import TextDelta, ToolCallDelta
from agent_adapter.ports import MemoryHit
from agent_adapter.runtime import call_off_loop
from agent_adapter.tracing import EventType, emit, make_event

ChatReply = str | AsyncIterator[str | ToolCallDelta]
CUT_SHORT = Message(role="assistant", content="That turn was cut short.")
"""Ends a failed turn in a session's history, after the calls that it made and their results."""


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that the user attached."""

    name: str
    """Its name."""
    media_type: str
    """Its type, such as `image/png`."""
    size: int
    """Its size in bytes."""
    path: Path
    """A local copy."""
    id: str = ""
    """Tells it from the chat's other files."""


@dataclass(frozen=True, slots=True)
class ChatMessage:
    """What the user said in one turn."""

    text: str
    """What they wrote."""
    attachments: tuple[Attachment, ...] = ()
    """The files that they attached."""


@dataclass(frozen=True, slots=True)
class ChatSession:
    """A conversation during one turn."""

    id: str
    """The conversation's id."""
    history: tuple[Message, ...]
    """The messages before this turn."""
    state: dict[str, Any]
    """JSON data that the agent can change, and gets again in the next turn."""
    executor: Executor
    """Runs the turn's calls."""
    run_id: str
    """The id of the run."""
    user_id: str = ""
    """Who is chatting."""
    memories: tuple[MemoryHit, ...] = ()
    """What was recalled for this turn."""

    def context(self) -> ToolContext:
        """The context that puts a call in this turn's run."""
        caller: dict[str, Any] = {"thread_id": self.id, "user_id": self.user_id}
        return self.executor.context(self.run_id, state=self.state, **caller)


class ChatAgent(Protocol):
    """A function, sync or async, that returns its reply or yields it in pieces."""

    def __call__(
        self, message: ChatMessage, session: ChatSession, /
    ) -> ChatReply | Awaitable[ChatReply]: ...


async def reply_pieces(
    agent: ChatAgent, message: ChatMessage, session: ChatSession
) -> AsyncIterator[str]:
    """The text of the agent's reply as it comes, in whichever way the agent gives it.

    The turn is traced as a loop, so that its run has an input, an output and an outcome.

    Args:
        agent: A function of `(message, session)`.
        message: What the user said.
        session: The conversation.
    """
    ctx, said, finish = session.context(), "", "error"
    emit(ctx.sink, make_event(EventType.LOOP_START, ctx, stage="chat", input=message.text))
    try:
        async with closing_stream(_pieces(agent, message, session)) as pieces:
            async for piece in pieces:
                said += piece
                yield piece
        finish = "stop"
    finally:
        ended: dict[str, Any] = {"stage": "chat", "finish": finish, "steps": 1, "text": said}
        emit(ctx.sink, make_event(EventType.LOOP_FINISH, ctx, **ended))


async def _pieces(
    agent: ChatAgent, message: ChatMessage, session: ChatSession
) -> AsyncIterator[str]:
    reply: object = await call_off_loop(agent, message, session)
    if isinstance(reply, str):
        yield reply
    elif isinstance(reply, AsyncIterator):
        async with closing_stream(reply) as pieces:
            async for piece in pieces:
                yield _text_of(piece)
    elif isinstance(reply, Iterator):
        while (piece := await call_off_loop(next, reply, None)) is not None:
            yield _text_of(piece)
    else:
        raise ToolUsageError(f"a chat agent returns or yields text, got {type(reply).__name__}")


def _text_of(piece: object) -> str:
    return piece.text if isinstance(piece, TextDelta) else piece if isinstance(piece, str) else ""
