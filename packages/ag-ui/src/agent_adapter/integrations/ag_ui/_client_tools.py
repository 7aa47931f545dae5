"""Tools that the front end runs itself."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, nullcontext
from typing import Any

from ag_ui.core import Tool

from agent_adapter import LLMRequest, LLMResponse, ToolCall, ToolDef
from agent_adapter.authoring.models import is_finished
from agent_adapter.models import LLMPort, StreamDone, StreamEvent
from agent_adapter.runtime import new_id
from agent_adapter.schema import safe_name

from ._input import AGUIInputInvalid


class WithClientTools:
    """Offers `model` the client's tools, and takes their calls out of its replies into `calls`.

    A reply that has only such calls so ends the loop. In a reply with others they are dropped,
    and the model can make them again once it has those results.
    """

    def __init__(self, model: LLMPort, tools: Sequence[Tool]) -> None:
        self._model = model
        self._tools = {tool.name: _definition(tool) for tool in tools}
        self.calls: list[ToolCall] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def generate(self, request: LLMRequest, /) -> LLMResponse:
        return self._without(await self._model.generate(self._offering(request)))

    async def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        events: Any = self._model.stream(self._offering(request))
        async with aclosing(events) if hasattr(events, "aclose") else nullcontext():
            async for event in events:
                is_done = isinstance(event, StreamDone)
                yield StreamDone(response=self._without(event.response)) if is_done else event

    def _offering(self, request: LLMRequest) -> LLMRequest:
        return request.model_copy(update={"tools": (*request.tools, *self._tools.values())})

    def _without(self, reply: LLMResponse) -> LLMResponse:
        ours = tuple(call for call in reply.tool_calls if call.name not in self._tools)
        if len(ours) == len(reply.tool_calls) or not is_finished(reply):
            return reply
        if not ours:
            self.calls = [c.model_copy(update={"id": new_id("call_")}) for c in reply.tool_calls]
        message = reply.message.edited(reply.message.content, ours)
        finish = "tool_calls" if ours else "stop"
        changes = {"tool_calls": ours, "message": message, "finish_reason": finish}
        return reply.model_copy(update=changes)


def _definition(tool: Tool) -> ToolDef:
    schema = tool.parameters or {"type": "object", "properties": {}}
    if not tool.name or safe_name(tool.name) != tool.name or not isinstance(schema, dict):
        raise AGUIInputInvalid(
            "each of tools needs a name of letters, digits, '_' and '-', and an object's schema"
        )
    return ToolDef(name=tool.name, description=tool.description, parameters=schema, strict=False)
