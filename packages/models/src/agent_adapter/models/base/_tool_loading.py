"""A tool search and its caller, as the providers' own deferred tool loading.

A history suits any model: it has a search's result as text, and each call as one of the caller.
On the wire, the result loads the tools that it lists, and the model calls them by their own names.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from agent_adapter import LLMRequest, LLMResponse, Message, ToolCall, ToolDef
from agent_adapter.models import StreamEvent, ToolCallDelta
from agent_adapter.schema import safe_name

_SEARCH = "Find tools for a task, and load them. Then call them like any other tool."
_CALLER = "Run a tool that a search has described in text, instead of loading it."


class DeferredTool(ToolDef):
    """A tool that the model sees only after the `LoadingResult` that names it."""

    strict: bool = False
    """Whether the provider may be asked to enforce its schema."""


class LoadingResult(Message):
    """A search's result, which loads tools."""

    loads: tuple[DeferredTool, ...]
    """The tools that it found."""


UNUSED_TOOL = DeferredTool(name="unused", description="Not a tool.", parameters={"type": "object"})
"""Claude's prompt changes with the first deferred tool, so one from the start keeps its cache."""


class ToolLoading:
    """Translates one request and its reply.

    Attributes:
        request: What to send. It is the given one unless that offers a search and its caller.
    """

    def __init__(self, request: LLMRequest, *, is_supported: bool) -> None:
        self.request = request
        self._loaded: dict[str, DeferredTool] = {}
        self._open_calls: dict[int, bool] = {}
        """Whether each streamed call of a loaded tool has had any arguments."""
        callers = [tool for tool in request.tools if tool.runs_found_by] if is_supported else []
        offered = {tool.name for tool in request.tools} if len(callers) == 1 else set()
        if not (offered and callers[0].runs_found_by in offered):
            return
        self._caller, self._search = callers[0].name, callers[0].runs_found_by
        self._taken = {*map(safe_name, offered), UNUSED_TOOL.name}
        messages = tuple(self._on_the_wire(request.messages))
        described = {self._search: _SEARCH, self._caller: _CALLER}
        tools = [
            tool.copy_with(description=described[tool.name]) if tool.name in described else tool
            for tool in request.tools
        ]
        deferred = (UNUSED_TOOL, *self._loaded.values())
        self.request = request.copy_with(messages=messages, tools=(*tools, *deferred))

    def event(self, event: StreamEvent) -> StreamEvent:
        """`event`, with a piece of a loaded tool's call as one of the caller's."""
        if not isinstance(event, ToolCallDelta):
            return event
        if event.name in self._loaded:
            opening = f'{{"name": {json.dumps(event.name)}, "arguments": {event.arguments_delta}'
            self._open_calls[event.index] = bool(event.arguments_delta)
            return event.copy_with(name=self._caller, arguments_delta=opening)
        if event.arguments_delta and event.index in self._open_calls:
            self._open_calls[event.index] = True
        return event

    def last_events(self) -> Iterator[StreamEvent]:
        """What closes the arguments that `event` has opened."""
        for index, has_arguments in self._open_calls.items():
            yield ToolCallDelta(index=index, arguments_delta="}" if has_arguments else "{}}")

    def reply(self, reply: LLMResponse) -> LLMResponse:
        """`reply`, with each call of a loaded tool as one of the caller."""
        if not self._loaded:
            return reply
        calls = tuple(map(self._through_caller, reply.tool_calls))
        return reply.copy_with(tool_calls=calls, message=reply.message.copy_with(tool_calls=calls))

    def _on_the_wire(self, messages: tuple[Message, ...]) -> Iterator[Message]:
        searches: set[str] = set()
        for message in messages:
            if message.tool_calls:
                searches = {call.id for call in message.tool_calls if call.name == self._search}
                message = message.copy_with(tool_calls=tuple(map(self._direct, message.tool_calls)))
            elif message.role == "tool" and message.tool_call_id in searches:
                message = self._loading(message)
            yield message

    def _loading(self, result: Message) -> Message:
        found = _tools_in(result.content)
        if not found or any(safe_name(tool.name) in self._taken for tool in found):
            return result
        loads = tuple(self._loaded.setdefault(tool.name, tool) for tool in found)
        text = f"Loaded: {', '.join(safe_name(tool.name) for tool in loads)}"
        return LoadingResult(**{**dict(result), "content": text}, loads=loads)

    def _direct(self, call: ToolCall) -> ToolCall:
        name, arguments = call.arguments.get("name"), call.arguments.get("arguments") or {}
        is_loaded = call.name == self._caller and isinstance(name, str) and name in self._loaded
        if not (is_loaded and isinstance(arguments, dict)):
            return call
        return call.copy_with(name=name, arguments=arguments)

    def _through_caller(self, call: ToolCall) -> ToolCall:
        if call.name not in self._loaded:
            return call
        arguments = {"name": call.name, "arguments": call.arguments}
        return call.copy_with(name=self._caller, arguments=arguments)


_FOUND = TypeAdapter(tuple[DeferredTool, ...])


@lru_cache(maxsize=128)  # the same objects, so that their schemas are converted once
def _tools_in(text: str) -> tuple[DeferredTool, ...]:
    """The tools that a search has found; none if it failed, or a hook has shortened its result."""
    try:
        return _FOUND.validate_json(text)
    except ValidationError:
        return ()
