"""An agent as a chat agent."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any, Protocol

from agent_adapter import ApprovalRequest, Executor, File, Image, Message, ToolContext
from agent_adapter.chat import Attachment, ChatAgent, ChatMessage, ChatSession
from agent_adapter.runtime import call_off_loop

from ._errors import ThreadConflict
from ._prompt import Instructions
from ._result import AgentResult
from ._setting import SETTING, setting
from ._thread import Thread, dumped, loaded, with_parked
from ._turns import CUT_SHORT, digest_of_input

# A session's history is only text, so what else the thread knows goes in its state.
_KEPT = "agent_thread"
_WAITS = {"parked", "parked_later"}


class Conversing(Protocol):
    name: str

    async def resume(
        self, *, executor: Executor, ctx: ToolContext, thread: Thread, approval_id: str
    ) -> AgentResult: ...

    def stream(
        self, input: Any, *, executor: Executor, ctx: ToolContext, thread: Thread
    ) -> AsyncGenerator[str | AgentResult, None]: ...


def chat_agent(agent: Conversing) -> ChatAgent:
    async def chat(message: ChatMessage, session: ChatSession) -> AsyncIterator[str]:
        state = {key: value for key, value in session.state.items() if key != _KEPT}
        kept, messages = dict(session.state.get(_KEPT, {})), list(session.history)
        for at, effects in kept.pop("effects", ()):
            messages[at:at] = loaded(effects)
        thread = Thread.model_validate(
            kept | {"id": session.id, "messages": messages, "state": state}
        )
        executor, ctx = session.executor, session.context()
        ctx.state = {}
        for parked in thread.waiting:
            request = next(iter(parked.waiting), None)
            id = request.approval_id if request else ""
            try:
                result = await agent.resume(
                    executor=executor, ctx=ctx, thread=thread, approval_id=id
                )
            except ThreadConflict as conflict:
                if not conflict.retryable:  # it went on, and the session was not saved after that
                    left = with_parked(thread, parked, None).model_dump(mode="json", include=_WAITS)
                    session.state[_KEPT] = session.state[_KEPT] | left
                raise
            thread = _keep(result, session, len(messages))
            if result.status != "pending" or _ids(result.pending) - _ids(parked.waiting):
                yield f"{_ending(result) or result.messages[-1].content}\n\n"
        parts = tuple([await call_off_loop(_part, file) for file in message.attachments])
        said = Message(role="user", content=message.text, parts=parts)
        # The session's history tells of the turns that wait. A message sent again is no new turn.
        asked = digest_of_input(agent.name, said)
        told = tuple(
            p.id for p in thread.waiting if p is not thread.waiting[-1] or p.asked != asked
        )
        thread = thread.model_copy(update={"mentioned": told})
        async with aclosing(agent.stream(said, executor=executor, ctx=ctx, thread=thread)) as reply:
            while True:
                with setting(instructions=_notes(session)):  # never across a yield
                    piece = await anext(reply, None)
                if piece is None:
                    break
                if isinstance(piece, AgentResult):
                    _keep(piece, session, len(messages))
                if text := piece if isinstance(piece, str) else _ending(piece):
                    yield text

    chat.__name__ = agent.name
    return chat


def _notes(session: ChatSession) -> tuple[Instructions, ...]:
    """With what the chat recalled, as a function so that its braces are not placeholders."""
    facts, around = "".join(f"\n- {hit.record.text}" for hit in session.memories), SETTING.get()
    notes: list[Instructions] = [lambda _: f"Notes on this user:{facts}"] if facts else []
    return (*around.instructions, *notes)


def _keep(result: AgentResult, session: ChatSession, known: int) -> Thread:
    """Keep the thread, with the effects of any turn cut short that follow its `known` messages."""
    kept = result.thread.model_dump(mode="json", include={"format", "untrusted", *_WAITS})
    added = result.thread.messages[known:]
    cuts = [number + 1 for number, message in enumerate(added) if message is CUT_SHORT]
    effects = session.state.get(_KEPT, {}).get("effects", [])
    if effects := effects + [[known, dumped(added[:cut])] for cut in cuts[-1:]]:
        kept["effects"] = effects
    session.state.update({**result.state, _KEPT: kept})
    return result.thread


def _ending(result: AgentResult) -> str:
    if waiting := [request.tool for request in (*result.pending, *result.in_doubt)]:
        return f"Waiting for a decision on {', '.join(waiting)}."
    return "" if result.status == "done" else "Stopped at the limit of steps, with no answer."


def _ids(requests: Iterable[ApprovalRequest]) -> set[str]:
    return {request.approval_id for request in requests}


def _part(file: Attachment) -> Image | File:
    kind = Image if file.media_type.startswith("image/") else File
    return kind(file.path.read_bytes(), file.media_type, file.name)
