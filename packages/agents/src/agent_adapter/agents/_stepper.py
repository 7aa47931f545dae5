"""An agent's model inside its loop: correcting outputs, and replaying earlier replies."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Message
from agent_adapter.authoring.models import can_go_on, is_finished
from agent_adapter.errors import ModelOutputInvalid
from agent_adapter.models import LLMPort, StreamDone, StreamEvent, finalise_output

from ._notes import Notes
from ._types import Shape


class Stepper:
    def __init__(
        self,
        model: LLMPort,
        notes: Notes,
        shape: Shape | None,
        corrections: int,
        on_reply: Callable[[LLMResponse], Awaitable[None]],
        steps_taken: int,
    ) -> None:
        self._model, self._notes, self._shape = model, notes, shape
        self._corrections, self._on_reply = corrections, on_reply
        self._step, self._name = steps_taken, ""
        self._untrusted: set[str] = set()

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        if (earlier := self._next(request)) is not None:
            return earlier
        request = self._typed(request)
        while True:
            reply = None
            try:
                return await self._accepted(request, reply := await self._model.generate(request))
            except ModelOutputInvalid as error:
                request = self._corrected(request, reply, error)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        accepted, request = self._next(request), self._typed(request)
        while accepted is None:
            reply, events = None, self._model.stream(request)
            try:
                async for event in events:
                    if isinstance(event, StreamDone):
                        reply = event.response
                    else:
                        yield event
                if reply is None:
                    return
                accepted = await self._accepted(request, reply)
            except ModelOutputInvalid as error:
                request = self._corrected(request, reply, error)
            finally:
                if (close := getattr(events, "aclose", None)) is not None:
                    await close()
        yield StreamDone(response=accepted)

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        return self._model.cache_key_fields(request)

    def _typed(self, request: LLMRequest) -> LLMRequest:
        if self._shape is None:
            return request
        return request.model_copy(update={"output_schema": self._shape.output_schema})

    def _next(self, request: LLMRequest) -> LLMResponse | None:
        # A node always starts over from the same place; work that has parked since does not.
        self._step, self._name = self._step + 1, f"reply to {len(request.messages)} messages"
        earlier = self._notes.get(self._name, in_node=f"reply {self._step}")
        return None if earlier is None else LLMResponse.model_validate(earlier)

    async def _accepted(self, request: LLMRequest, reply: LLMResponse) -> LLMResponse:
        # A correction is written from what the failed attempt's server tools found.
        self._untrusted.update(reply.message.untrusted)
        if self._untrusted:
            marks = tuple(sorted(self._untrusted))
            reply = reply.copy_with(message=reply.message.copy_with(untrusted=marks))
        if self._shape is not None and not (reply.tool_calls or can_go_on(reply)):
            reply = finalise_output(request, reply)
            try:
                self._shape.check(self._shape.unwrap(reply.parsed))
            except ValueError as faults:
                raise ModelOutputInvalid(
                    f"the reply of model {reply.model!r} is not a valid answer: {faults}"
                ) from None
        await self._on_reply(reply)
        if is_finished(reply) or can_go_on(reply):  # replaying any other would fail again
            noted = reply.model_dump(mode="json")
            self._notes.set(self._name, noted, in_node=f"reply {self._step}")
        return reply

    def _corrected(
        self, request: LLMRequest, reply: LLMResponse | None, error: ModelOutputInvalid
    ) -> LLMRequest:
        if not self._corrections:
            raise error
        self._corrections -= 1
        # Only this request has the failed attempt, so the thread stays clean.
        attempt = [Message(role="assistant", content=reply.text)] if reply and reply.text else []
        advice = Message(role="user", content=f"Answer again, and correct this: {error}")
        return request.model_copy(update={"messages": (*request.messages, *attempt, advice)})
