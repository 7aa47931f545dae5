"""A model port that answers from a script."""

from __future__ import annotations

import asyncio
import inspect
import itertools
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from agent_adapter import LLMRequest, LLMResponse
from agent_adapter.authoring.models import compression_of
from agent_adapter.errors import ModelContentFiltered, ModelUnavailable
from agent_adapter.models import (
    CallableModel,
    Citation,
    ServerToolCall,
    StreamAssembler,
    StreamDone,
    StreamEvent,
    finalise_output,
    model_error,
)
from agent_adapter.models.base import compresses_first, generate_compressed
from agent_adapter.runtime import new_id

from ._script import Failure, Hang, Reply, Script, as_step, pieces

_POLL_SECONDS = 0.002


class ScriptedModel:
    """A model whose replies are written in advance.

    Args:
        script: A list of steps, one per request, or a function from the request to a step. A
            step is text, a `Call`, a list of calls, a `Reply`, a `Failure`, a `Hang`, an
            exception to raise, anything that `CallableModel` takes as a reply, or a function
            that returns one of these.
        provider: The provider's name in the ledger.
        model: The model's name in the ledger and the price table.

    Attributes:
        requests: Every request so far, oldest first.
    """

    def __init__(
        self,
        script: Sequence[Any] | Callable[[LLMRequest], Any],
        *,
        provider: str = "scripted",
        model: str = "scripted",
    ) -> None:
        self.provider = provider
        self.model = model
        self.requests: list[LLMRequest] = []
        self._script = Script[LLMRequest](script)
        self._call_numbers = itertools.count(1)
        self._instance = new_id()

    @property
    def unused(self) -> list[Any]:
        """The steps that no request has reached."""
        return self._script.unused

    def assert_finished(self) -> None:
        """Raise `ScriptError` unless there was exactly one request for each step."""
        self._script.assert_finished()

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        """The next reply; `ScriptError` when the script has run out."""
        if compression_of(request) is not None:
            return await generate_compressed(self, request)
        step = await self._next_step(request)
        if not isinstance(step, Reply):
            return await self._answering(step).generate(request)
        assembler = StreamAssembler(request)
        _play(step, assembler)
        return self._finish(request, step, assembler)

    @compresses_first
    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        """The next reply, a few characters at a time."""
        step = await self._next_step(request)
        if not isinstance(step, Reply):
            async for event in self._answering(step).stream(request):
                yield event
            return
        assembler = StreamAssembler(request)
        for event in _play(step, assembler)[: step.cut_after]:
            yield event
        yield StreamDone(response=self._finish(request, step, assembler))

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """What keeps two scripts from answering for each other."""
        return {"instance": self._instance}

    async def _next_step(self, request: LLMRequest) -> Any:
        self.requests.append(request)
        step = self._script.take(request)
        step = await step if inspect.isawaitable(step) else step
        while isinstance(step, Hang):
            step.reached.set()
            # Any thread may release it, and a thread that waited here could not be cancelled.
            while not step.released.is_set():  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            step = step.then
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, Failure):
            model = request.model or self.model
            error = model_error(
                step.status, step.message, provider=self.provider, model=model, code=step.code
            )
            error.retry_after = step.retry_after
            raise error
        step = as_step(step)
        return self._with_ids(step, request) if isinstance(step, Reply) else step

    def _with_ids(self, reply: Reply, request: LLMRequest) -> Reply:
        # A history that is resumed with a new script already holds the first ids.
        taken = {call.id for message in request.messages for call in message.tool_calls}
        free = (name for n in self._call_numbers if (name := f"call_{n}") not in taken)
        calls = [replace(call, id=next(free)) if call.id is None else call for call in reply.calls]
        return replace(reply, calls=calls)

    def _answering(self, reply: Any) -> CallableModel:
        return CallableModel(lambda _: reply, provider=self.provider, model=self.model)

    def _finish(self, request: LLMRequest, reply: Reply, assembler: StreamAssembler) -> LLMResponse:
        provider, model = self.provider, request.model or self.model
        if reply.cut_after is not None:
            message = f"the reply of model {model!r} broke off"
            raise ModelUnavailable(message, provider=provider, model=model)
        if reply.refusal or (reply.finish == "content_filter" and (reply.calls or not reply.text)):
            message = f"model {model!r} withheld its reply: {reply.refusal or 'content filter'}"
            raise ModelContentFiltered(message, provider=provider, model=model, usage=reply.usage)
        response = assembler.response(
            provider=provider, model=model, usage=reply.usage, finish_reason=reply.finish
        )
        if (search := reply.search) is not None:
            call = ServerToolCall(name="web_search", arguments={"query": search.query})
            cited = Citation(source=search.url, title=search.title, end=len(response.text))
            response = response.copy_with(citations=(cited,), server_tool_calls=(call,))
        return finalise_output(request, response)


def _play(reply: Reply, assembler: StreamAssembler) -> list[StreamEvent]:
    thoughts = pieces(reply.reasoning or "")
    events = [event for piece in thoughts for event in assembler.add_reasoning(piece)]
    events += [event for piece in pieces(reply.text) for event in assembler.add_text(piece)]
    for index, call in enumerate(reply.calls):
        events += assembler.add_call(index=index, id=call.id or "", name=call.name)
        for piece in pieces(call.text):
            events += assembler.add_call(index=index, arguments=piece)
    return events
