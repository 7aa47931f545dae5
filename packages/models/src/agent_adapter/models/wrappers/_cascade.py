"""A model that asks a cheap one first, and a better one only when it must."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring import checks_types
from agent_adapter.authoring.models import closing_stream, response_events
from agent_adapter.errors import ConfigError, ModelError
from agent_adapter.models import LLMPort, StreamEvent, finalise_output
from agent_adapter.runtime import call_off_loop, new_id
from agent_adapter.tracing import EventSink

from ._fallback import Succession
from ._wrapping import bill_discarded


@checks_types
class CascadeModel(Succession):
    """Asks `models` in order until one gives a sound reply; the last one's is not judged.

    A reply is unsound if it is empty or cut off, ignores `tool_choice`, has a call that cannot
    be read or names no offered tool, or fails `check`. `LLMRequest.model` applies to the first
    model alone.

    Args:
        models: The models, cheapest first.
        check: `check(request, reply)`, sync or async, says whether a reply is good enough.
        escalate_on: The errors after which the next model is asked.
        sink: Receives the `llm.fallback` events, in place of the current context's sink.

    Raises:
        ConfigError: There is no model, or `check` cannot be called.
    """

    def __init__(
        self,
        models: Sequence[LLMPort],
        *,
        check: Callable[[LLMRequest, LLMResponse], Awaitable[bool] | bool] | None = None,
        escalate_on: type[ModelError] | tuple[type[ModelError], ...] = (ModelError,),
        sink: EventSink | None = None,
    ) -> None:
        super().__init__(models, "escalate_on", escalate_on, sink)
        if check is not None and not callable(check):
            raise ConfigError("check is a function of the request and the reply that gives a bool")
        self._check = check
        # Two checks accept different replies, and a function has no identity across processes.
        self._instance = "" if check is None else new_id()

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The first sound reply."""
        request, reply = await self._ask_all_but_last(request)
        return reply or await self.models[-1].generate(request)

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The last model streams as it writes; an earlier one's reply comes once it is accepted."""
        request, reply = await self._ask_all_but_last(request)
        if reply is not None:
            for event in response_events(request, reply):
                yield event
            return
        async with closing_stream(self.models[-1].stream(request)) as events:
            async for event in events:
                yield event

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """The fields of every model, since any of them may answer."""
        return {**super().cache_key_fields(request), "cascade": self._instance}

    async def _ask_all_but_last(self, request: LLMRequest) -> tuple[LLMRequest, LLMResponse | None]:
        for position, model in enumerate(self.models[:-1]):
            try:
                reply = finalise_output(request, await model.generate(request))
            except self._errors as error:
                bill_discarded(error)
                request = self._move_on(position, request, error.kind)
                continue
            try:
                fault = await self._fault(request, reply)
            except BaseException:
                bill_discarded(reply)
                raise
            if not fault:
                return request, reply
            bill_discarded(reply)
            request = self._move_on(position, request, fault)
        return request, None

    async def _fault(self, request: LLMRequest, reply: LLMResponse) -> str:
        if _is_unusable(request, reply):
            return "reply-unusable"
        if self._check is None or await call_off_loop(self._check, request, reply):
            return ""
        return "check-failed"


def _is_unusable(request: LLMRequest, reply: LLMResponse) -> bool:
    called = {call.name for call in reply.tool_calls}
    choice = request.tool_choice if request.tools else "none"
    obeys = {"auto": True, "none": not called, "required": bool(called)}
    return (
        reply.finish_reason not in ("stop", "tool_calls")
        or not (called or reply.text.strip() or reply.parsed is not None)
        or any(call.malformed for call in reply.tool_calls)
        or not called <= {tool.name for tool in request.tools}
        or not obeys.get(choice, called == {choice})
    )
