"""Keeping a loop's history valid: unique call ids, and a result for every call."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from agent_adapter._calls import ToolCall
from agent_adapter._messages import LLMResponse, Message
from agent_adapter._results import ToolResult
from agent_adapter.errors import ErrorInfo, ToolCancelled, ToolUsageError


class History:
    """A conversation in which results always follow the message that asked for them."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages: list[Message] = []
        self.unanswered: list[ToolCall] = []
        """The calls of the latest turn that have no result yet."""
        self.added: list[Message] = []
        """What came after the given messages, in order, until a checkpoint takes it."""
        self.untrusted: set[str] = set()
        """The untrusted tools whose content it holds, and which its replies may repeat."""
        self._ids: set[str] = set()
        self._later: list[Message] = []
        if isinstance(messages, str | Message) or not messages:
            raise ToolUsageError('messages must be a list such as [Message(role="user", ...)]')
        for message in messages:
            self._load(message)
        self.added.clear()

    @property
    def all(self) -> tuple[Message, ...]:
        return (*self.messages, *self._later)

    def excerpt(self) -> list[tuple[str, str]]:
        """The last things that the user and the model said, for whoever reviews a call."""
        said = [m for m in self.messages if m.content and m.role in ("user", "assistant")][-6:]
        return [(m.role, m.content[:1000] + "…" * (len(m.content) > 1000)) for m in said]

    def add_reply(
        self, reply: LLMResponse, id_for: Callable[[ToolCall, bool], str], taken: Container[str]
    ) -> LLMResponse:
        """Append `reply`, with a new id for each call whose own is empty or already in use."""
        calls, asked, ids = [], reply.tool_calls, self._ids
        for call in asked:
            own = call.id
            unused = id_for(call, not own or own in ids or own in taken)
            while unused in ids:
                unused = id_for(call, True)
            ids.add(unused)
            calls.append(call if unused == own else call.copy_with(id=unused))
        unique, message = tuple(calls), reply.message
        if unique != asked or unique != message.tool_calls:
            message = message.copy_with(tool_calls=unique)
            reply = reply.copy_with(tool_calls=unique, message=message)
        self.untrusted.update(message.untrusted)
        if self.untrusted:
            message = message.copy_with(untrusted=tuple(sorted(self.untrusted)))
            reply = reply.copy_with(message=message)
        self.messages.append(message)
        self.added.append(message)
        self.unanswered = calls
        return reply

    def add_result(self, result: ToolResult) -> None:
        self.untrusted.update(result.untrusted)
        self._answer(Message.from_result(result))

    def _answer(self, message: Message) -> None:
        self.messages.append(message)
        self.added.append(message)
        answered, waiting = message.tool_call_id, self.unanswered
        is_last = len(waiting) == 1 and waiting[0].id == answered
        self.unanswered = [] if is_last else [call for call in waiting if call.id != answered]
        if self._later and not self.unanswered:
            self.messages += self._later
            self._later = []

    def _load(self, message: Message) -> None:
        if not isinstance(message, Message):
            raise ToolUsageError(f"messages must be Message objects, got {type(message).__name__}")
        if message.role == "tool":
            return self._answer(message)
        if message.role == "assistant":
            self._close_turn()
            self.unanswered = list(message.tool_calls)
            self._ids.update(call.id for call in message.tool_calls)
            return self.messages.append(message)
        return (self._later if self.unanswered else self.messages).append(message)

    def _close_turn(self) -> None:
        # The conversation has moved on, so running these calls now would surprise everyone.
        for call in list(self.unanswered):
            error = ErrorInfo.from_exception(ToolCancelled("this call has no recorded result"))
            self.add_result(ToolResult(call.id, call.name, "cancelled", error=error))
