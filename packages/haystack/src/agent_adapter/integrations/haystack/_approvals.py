"""Asking an approval port from an agent's `before_tool` hook."""

from __future__ import annotations

from typing import Any

from haystack.components.agents.state import State, replace_values
from haystack.dataclasses import ChatMessage, ToolCall

from agent_adapter import Registry
from agent_adapter.approval import ApprovalPort
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import GateCall, ask_inline
from agent_adapter.runtime import LoopRunner, new_id

from ._tools import TURN_KEY, AdapterTool, bind_context

_loop = LoopRunner(name="agent_adapter-haystack")


class _Confirmation:
    allowed_hook_points = ("before_tool",)

    def __init__(self, port: ApprovalPort, registry: Registry) -> None:
        self._port, self._registry = port, registry

    def run(self, state: State) -> None:
        _loop.run(lambda: self.run_async(state))

    async def run_async(self, state: State) -> None:
        if not (messages := state.data.get("messages")):
            return
        ours = {
            tool.name: tool.exported
            for tool in state.data.get("tools") or ()
            if isinstance(tool, AdapterTool) and tool.name in self._registry
        }
        allowed: list[ToolCall] = []
        refusals: list[ChatMessage] = []
        for call in messages[-1].tool_calls:
            if call.tool_name in ours:
                native = bind_context(messages, call.id or "")
                turn = messages[-1].meta.setdefault(TURN_KEY, new_id())
                asked = GateCall(ours[call.tool_name], call.arguments, native, turn)
                if not (answer := await ask_inline(self._port, asked)).allowed:
                    refusal = ChatMessage.from_tool(answer.text, call, error=True)
                    refusals += [_asking(messages[-1], [call]), refusal]
                    continue
            allowed.append(call)
        if refusals:
            # The agent runs the calls of the last message, so the refused ones go before it.
            rest = [_asking(messages[-1], allowed)] if allowed else []
            history = [*messages[:-1], *refusals, *rest]
            state.set("messages", history, handler_override=replace_values)


def _asking(reply: ChatMessage, calls: list[ToolCall]) -> ChatMessage:
    return ChatMessage.from_assistant(
        reply.text, reply.meta, reply.name, calls, reasoning=reply.reasoning
    )


@checks_types
def confirmation_hook(port: ApprovalPort, registry: Registry) -> Any:
    """For `Agent(hooks={"before_tool": [...]})`: asks `port` about `registry`'s gated calls.

    Args:
        port: Decides the calls that need approval.
        registry: The tools.
    """
    return _Confirmation(port, registry)
