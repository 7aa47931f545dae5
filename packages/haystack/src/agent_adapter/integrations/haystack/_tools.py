"""Our tools as Haystack's."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from haystack.dataclasses import ChatMessage
from haystack.tools.errors import ToolInvocationError
from haystack.tools.tool import Tool

from agent_adapter import Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._content import parts_of

TARGET = "haystack"
MAX_REPEATED_CALLS = 1000
# Asking for the whole `State` instead would make the agent run all calls one after another.
_MESSAGES_PARAM = "haystack_messages"
TURN_KEY = "agent_adapter_turn"
"""In a reply's `meta`, where our hook leaves it: Haystack's messages have no ids."""


def bind_context(messages: Sequence[ChatMessage], call_id: str = "") -> ToolContext:
    """A call in an agent, whose messages so far are `extras["haystack"]`."""
    return ToolContext(call_id=call_id, extras={TARGET: messages})


def _turn_of(native: ToolContext | None) -> str:
    return "" if native is None else str(native.extras[TARGET][-1].meta.get(TURN_KEY, ""))


class AdapterTool(Tool):
    """Leaves the wording of errors to the executor, and finds each call's id in the messages."""

    def __init__(self, exported: ExportedTool, media: bool) -> None:
        self.exported, self._media = exported, media
        self._turns: dict[tuple[str, ...], int] = {}
        super().__init__(
            name=exported.name,
            description=exported.description,
            parameters=exported.parameters,
            function=self.invoke,
            async_function=self.invoke_async,
            inputs_from_state={"messages": _MESSAGES_PARAM},
            outputs_to_string={"raw_result": True},
        )

    def invoke(self, /, haystack_messages: Any = (), **kwargs: Any) -> Any:
        native = self._native(haystack_messages, kwargs)
        return self._output(self.exported.run_sync(kwargs, native, turn=_turn_of(native)))

    async def invoke_async(self, /, haystack_messages: Any = (), **kwargs: Any) -> Any:
        native = self._native(haystack_messages, kwargs)
        return self._output(await self.exported.run(kwargs, native, turn=_turn_of(native)))

    def _native(self, messages: Any, arguments: dict[str, Any]) -> ToolContext | None:
        if not (isinstance(messages, list) and messages and isinstance(messages[-1], ChatMessage)):
            return None
        ids = tuple(
            call.id or ""
            for call in messages[-1].tool_calls
            if call.tool_name == self.name and repr(call.arguments) == repr(arguments)
        )
        return bind_context(messages, ids[self._turn(ids)] if ids else "")

    def _turn(self, ids: tuple[str, ...]) -> int:
        """Identical calls in one message take their ids in turn."""
        with _taking_turns:
            turn = self._turns.pop(ids, 0)
            if turn + 1 < len(ids):
                self._turns[ids] = turn + 1
            if len(self._turns) > MAX_REPEATED_CALLS:
                del self._turns[next(iter(self._turns))]
        return turn

    def _output(self, result: ToolResult) -> Any:
        if not result.ok:
            raise ToolInvocationError(result.text, tool_name=self.name)
        return parts_of(result.text, result.parts) if self._media and result.parts else result.text


_taking_turns = threading.Lock()


@checks_types
def haystack_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> Tool:
    """A `Tool` that runs `spec` through the executor.

    With `media` it sends images and files too, which `OpenAIChatGenerator` refuses in a result.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images and files, and not placeholders.
    """
    exported = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=[_MESSAGES_PARAM])
    return AdapterTool(exported, media)


@checks_types
def haystack_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> list[Tool]:
    """`haystack_tool` for each tool of `registry` that targets Haystack.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images and files, and not placeholders.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [haystack_tool(spec, executor=executor, ctx=ctx, media=media) for spec in specs]
