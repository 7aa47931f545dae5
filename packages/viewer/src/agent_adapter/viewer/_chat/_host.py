"""Running a chat's turns."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_adapter import AdapterError, Executor, Message, Principal, Registry
from agent_adapter.authoring import log_failure, require_amount, require_count
from agent_adapter.chat import (
    CUT_SHORT,
    Attachment,
    ChatAgent,
    ChatMessage,
    ChatSession,
    reply_pieces,
)
from agent_adapter.errors import ConfigError
from agent_adapter.exec import runner_for
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.models import LLMPort
from agent_adapter.runs import RUN_FAILED
from agent_adapter.runtime import LoopRunner, new_run_id, use_context
from agent_adapter.tracing import emit, make_event

from .._reviewing import as_reviewer
from ._model_agent import ModelAgent, as_message
from ._remembering import Remembering
from ._store import ChatStore, Conversation, Said
from ._turn import Turn

if TYPE_CHECKING:
    from agent_adapter.memory import GuardedMemory

_log = logging.getLogger("agent_adapter.viewer")
_MAX_UNSENT_FILES = 100


class ChatHost:
    """The conversations of the chat page with one agent.

    Args:
        agent: A function of `(message, session)`.
        model: With no `agent`, the model of a tool loop. It also writes memories.
        registry: The tools; by default, the executor's.
        executor: Runs the calls; by default, the default executor.
        system: The tool loop's instructions.
        max_steps: Its most model calls in a turn.
        turn_timeout: Seconds for a turn, without its waits for approval.
        approval_timeout: Seconds until an unanswered call is denied.
        reviewer: The name for decisions, or a `Principal` with `groups`.
        chat_dir: Where conversations and attachments are kept.
        stream: Whether to stream the tool loop's replies.
        user_id: Who is chatting.
        memory: Recalled into `session.memories` in each turn.
        memory_save: "facts" or "summary" saves that to the memory.
        memory_every: After this many turns.
        recall_k: The most memories for a turn.

    Raises:
        ConfigError: There is neither an agent nor a model, or `memory_save` has no memory.
    """

    def __init__(
        self,
        agent: ChatAgent | None = None,
        *,
        model: LLMPort | None = None,
        registry: Registry | None = None,
        executor: Executor | None = None,
        system: str = "",
        max_steps: int = 8,
        turn_timeout: float = 300.0,
        approval_timeout: float = 600.0,
        reviewer: str | Principal = "local",
        chat_dir: str | os.PathLike[str] = ".agent_adapter/chats",
        stream: bool = True,
        user_id: str = "",
        memory: GuardedMemory | None = None,
        memory_save: str = "none",
        memory_every: int = 1,
        recall_k: int = 5,
    ) -> None:
        self.executor = runner_for(executor).derive(registry=registry)
        self._agent: ChatAgent | ModelAgent
        if agent is None and model is not None:
            steps = require_count("max_steps", max_steps)
            self._agent = ModelAgent(model, self.executor.registry, system, steps, stream)
        elif (as_chat := getattr(agent, "as_chat", None)) is not None:
            self._agent = as_chat()
        elif callable(agent):
            self._agent = agent
        else:
            raise ConfigError("a chat needs agent=, a function of (message, session), or model=")
        self._turn_timeout = require_amount("turn_timeout", turn_timeout)
        self._approval_timeout = require_amount("approval_timeout", approval_timeout)
        self._memory = None
        if memory is not None:
            self._memory = Remembering(memory, user_id, model, memory_save, memory_every, recall_k)
        elif memory_save != "none":
            raise ConfigError("memory_save needs a memory: pass memory=, or --memory")
        self.reviewer, self._user_id = as_reviewer(reviewer), user_id
        self.store = ChatStore(Path(chat_dir).expanduser().absolute(), user_id)
        self._loop = LoopRunner(name="agent_adapter-chat")
        self._turns: dict[str, Turn] = {}
        self._unsent: dict[tuple[str, str], Attachment] = {}

    def close(self) -> None:
        """Cancel the turns that are running."""
        self._loop.stop()

    def view(self, chat_id: str) -> dict[str, Any]:
        """Return a chat as the page shows it.

        Args:
            chat_id: The chat's id.
        """

        async def view() -> dict[str, Any]:  # on the loop, so that a turn cannot end in between
            said, turn = self.store.load(chat_id).said, self._turns.get(chat_id)
            past = {"said": [message.model_dump() for message in said], "turn": None}
            if turn is None:
                return past
            so_far, asked = turn.said.model_dump(), await turn.inbox.listing(self.reviewer, {})
            return past | {"turn": so_far | {"approvals": asked["approvals"]}}

        return self._loop.run(view())

    def attach(self, chat_id: str, name: str, media_type: str, data: bytes) -> str:
        """Keep a file for the chat's next message.

        Args:
            chat_id: The chat's id.
            name: The file's name.
            media_type: Its type, such as `image/png`.
            data: Its content.
        """
        file = self.store.attach(chat_id, name, media_type, data)
        self._unsent[chat_id, file.id] = file
        for oldest in list(self._unsent)[:-_MAX_UNSENT_FILES]:
            self._unsent.pop(oldest).path.unlink(missing_ok=True)
        return file.id

    def send(self, chat_id: str, text: str, file_ids: list[str]) -> None:
        """Start a turn.

        Args:
            chat_id: The chat's id.
            text: What the user wrote.
            file_ids: The ids of the files that were attached for it.
        """

        async def start() -> None:
            self._require_idle(chat_id)
            if not (text.strip() or file_ids) or any(
                (chat_id, i) not in self._unsent for i in file_ids
            ):
                raise RequestRefused("a message needs text, or files that were just attached")
            chat = self.store.load(chat_id)
            files = tuple(self._unsent.pop((chat_id, i)) for i in dict.fromkeys(file_ids))
            chat.said.append(Said(role="user", text=text, files=[file.name for file in files]))
            self.store.save(chat)
            ctx = self.executor.context(new_run_id(), user_id=self._user_id)
            turn = self._turns[chat_id] = Turn(self.executor, ctx, self._approval_timeout)
            turn.task = asyncio.create_task(self._run(chat, ChatMessage(text, files), turn))

        self._loop.run(start())

    def review(
        self,
        chat_id: str,
        who: Principal,
        method: str,
        path: list[str],
        query: Mapping[str, str],
        body: bytes,
    ) -> Any:
        """The JSON of one of the inbox's routes, for the calls of the chat's running turn.

        Args:
            chat_id: The chat's id.
            who: The person who sent the request.
            method: The request's HTTP method.
            path: The parts of its path.
            query: The parameters of its URL.
            body: Its bytes.

        Raises:
            RequestRefused: The call no longer waits for a decision.
        """
        if (turn := self._turns.get(chat_id)) is None:
            raise RequestRefused("that call no longer waits for a decision", status=404)
        return self._loop.run(turn.inbox.answer(who, method, path, query, body))

    def answering(self, run_key: str) -> str | None:
        """The id of the chat whose running turn is this run.

        Args:
            run_key: A run's name in its folder.
        """
        turns = list(self._turns.items())
        return next((chat_id for chat_id, turn in turns if turn.said.run == run_key), None)

    def cancel(self, chat_id: str) -> None:
        """Stop a chat's running turn.

        Args:
            chat_id: The chat's id.
        """
        if (turn := self._turns.get(chat_id)) is not None and turn.task is not None:
            turn.task.get_loop().call_soon_threadsafe(turn.task.cancel)

    def delete(self, chat_id: str) -> None:
        """Delete a chat and its files.

        Args:
            chat_id: The chat's id.
        """
        self._require_idle(chat_id)
        self.store.delete(chat_id)

    def _require_idle(self, chat_id: str) -> None:
        if chat_id in self._turns:
            raise RequestRefused("the agent is still answering: wait, or stop it", status=409)

    async def _run(self, chat: Conversation, message: ChatMessage, turn: Turn) -> None:
        executor = self.executor.derive(approval=turn)
        session = ChatSession(
            chat.id, tuple(chat.history), chat.state, executor, turn.ctx.run_id, self._user_id
        )
        executor.add_sink(turn)
        try:
            with use_context(session.context()):
                async with asyncio.timeout(self._turn_timeout) as turn.deadline:
                    await self._answer(chat, message, session, turn)
        except asyncio.CancelledError:
            turn.said.error = "Stopped."
        except Exception as error:
            turn.said.error = self._explained(error, turn)
        finally:
            turn.deadline = None
            if turn.said.error:
                why = {"error_kind": "the-turn-did-not-finish", "message": turn.said.error}
                emit(turn.ctx.sink, make_event(RUN_FAILED, turn.ctx, **why))
            executor.sink.remove(turn)
            del self._turns[chat.id]
            chat.said.append(turn.said)
            self.store.save(chat)

    async def _answer(
        self, chat: Conversation, message: ChatMessage, session: ChatSession, turn: Turn
    ) -> None:
        if self._memory is not None:
            session = replace(session, memories=await self._memory.recalled(message.text, session))
        chat.history.append(as_message(message))
        try:
            if isinstance(self._agent, ModelAgent):
                await self._agent.reply(chat.history, session, turn.add_text)
            else:
                async for piece in reply_pieces(self._agent, message, session):
                    turn.add_text(piece)
                chat.history.append(Message(role="assistant", content=turn.said.text))
        except BaseException:  # or the next turn would not know of its calls, and make them again
            chat.history += [*turn.calls_made(), CUT_SHORT]
            raise
        if self._memory is not None:
            texts = [said.text for said in (*chat.said, turn.said)]
            await self._memory.save(list(zip(texts[::2], texts[1::2], strict=False)), session)

    def _explained(self, error: Exception, turn: Turn) -> str:
        if isinstance(error, AdapterError):
            return str(error)
        if turn.deadline is not None and turn.deadline.expired():
            return f"The agent took over {self._turn_timeout:g} s (turn_timeout)."
        log_failure(_log, "the chat agent", error)
        return f"The agent failed with {type(error).__name__}; the DEBUG log has its traceback."
