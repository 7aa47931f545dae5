"""Ending a loop with the answer of the agent that it handed over to."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agent_adapter._checks import require_type
from agent_adapter._messages import LLMRequest, LLMResponse, Message
from agent_adapter._tools._registry import Registry
from agent_adapter.models._instrumented import port_name
from agent_adapter.models._output import finalise_output
from agent_adapter.models._reply import response_events
from agent_adapter.models._streams import closing_stream

if TYPE_CHECKING:
    from agent_adapter.models import LLMPort, StreamEvent

HANDOFF_TAG = "handoff"


class HandoffModel:
    """`model`, except that once a handoff tool has answered, that answer is the reply.

    Args:
        model: The model that decides whether to hand over.
        handoffs: A registry, whose tools made by `handoff` count, or the tools' names.
    """

    def __init__(self, model: LLMPort, handoffs: Registry | Iterable[str]) -> None:
        self._model = model
        self.provider, self.model = port_name(model)
        if isinstance(handoffs, str):
            handoffs = [handoffs]
        self._handoffs = handoffs if isinstance(handoffs, Registry) else frozenset(handoffs)
        if not isinstance(self._handoffs, Registry):
            for name in self._handoffs:
                require_type("each of handoffs, unless it is a Registry,", name, str)

    def has_answer(self, messages: Sequence[Message]) -> bool:
        """Whether `messages` end with the result of a handoff.

        Args:
            messages: The conversation so far.
        """
        return self._answer(messages) is not None

    async def generate(self, request: LLMRequest) -> LLMResponse:
        return self._reply(request) or await self._model.generate(request)

    async def stream(self, request: LLMRequest) -> AsyncIterator[StreamEvent]:
        if (reply := self._reply(request)) is not None:
            for event in response_events(request, reply):
                yield event
            return
        async with closing_stream(self._model.stream(request)) as events:
            async for event in events:
                yield event

    def cache_key_fields(self, request: LLMRequest) -> Mapping[str, Any]:
        return {
            **self._model.cache_key_fields(request),
            "handed": self.has_answer(request.messages),
        }

    def _reply(self, request: LLMRequest) -> LLMResponse | None:
        if (answer := self._answer(request.messages)) is None:
            return None
        message = Message(role="assistant", content=answer.content)
        reply = LLMResponse(
            provider=self.provider,
            model=self.model,
            text=answer.content,
            raw_finish_reason=HANDOFF_TAG,
            message=message,
        )
        return finalise_output(request, reply)

    def _answer(self, messages: Sequence[Message]) -> Message | None:
        for message in reversed(messages):
            if message.role != "tool":
                break
            if not message.error_kind and self._is_handoff(message.name):
                return message
        return None

    def _is_handoff(self, name: str) -> bool:
        known = self._handoffs
        return name in known and (
            isinstance(known, frozenset) or HANDOFF_TAG in known.get(name).tags
        )
