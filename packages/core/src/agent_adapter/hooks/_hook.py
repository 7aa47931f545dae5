"""The hook base class."""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._invocations import ToolInvocation

if TYPE_CHECKING:
    from agent_adapter._messages import LLMResponse
    from agent_adapter._results import ToolResult

    from ._model_and_node import LLMInvocation, NodeInvocation


@dataclass(frozen=True, slots=True)
class ShortCircuit:
    """Return it from `before_*` to skip the call, or from `on_*_error` to recover, with `value`."""

    value: Any
    """What the call gives instead."""


Verdict = ShortCircuit | None | Awaitable[ShortCircuit | None]
Nothing = None | Awaitable[None]


class Hook:
    """Code that runs around calls. Override any phase, with `def` or `async def`.

    A hook that raises stops the call, except in `on_*_end`, where it is only logged.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> class Announce(aa.Hook):
        ...     async def before_tool(self, inv):
        ...         print("calling", inv.spec.name)
        >>> aa.Executor(tools, hooks=[Announce()]).run_sync("add", {"a": 1, "b": 2})
        calling add
        3
    """

    blocking: bool = True
    """Sync methods run in a worker thread; if they never wait, set False to save the hop."""
    meters_frameworks: bool = False
    """Also run `before_llm` and `on_llm_end` for the model calls that a framework makes itself.
    Those have a model and usage, but no messages."""
    screens_replies: bool = False
    """Hold a streamed reply back until `after_llm` has passed all of it."""
    screens_arguments: bool = False
    """Hold `tool.start` back until `before_tool` has passed or replaced the arguments."""
    runs_last: bool = False
    """Run after the other hooks, wherever it is listed, and so see only what guards leave."""
    only_keeps_records: bool = False
    """It judges no call, so an executor that lacks it may run a reviewer's edit of one."""

    def before_tool(self, inv: ToolInvocation, /) -> Verdict:
        """Before approval; and again, with the same `inv`, if a reviewer edits the arguments.

        Args:
            inv: The call, with its tool and its context.
        """
        return None

    def after_tool(self, inv: ToolInvocation, value: Any, /) -> Any:
        """After a value, cached or not; return anything but None to replace it.

        Args:
            inv: The call, with its tool and its context.
            value: What the tool gave, as earlier hooks left it.
        """
        return None

    def on_tool_error(self, inv: ToolInvocation, error: BaseException, /) -> Verdict:
        """After the function failed for good; never for a denial, a parked call or a block.

        Args:
            inv: The call, with its tool and its context.
            error: What ended its last attempt.
        """
        return None

    def on_tool_end(self, inv: ToolInvocation, result: ToolResult, /) -> Nothing:
        """Once for every outcome, also where `before_tool` never ran.

        Args:
            inv: The call, with its tool and its context.
            result: The outcome, which can no longer be changed.
        """
        return None

    def before_llm(self, inv: LLMInvocation, /) -> Verdict:
        """Before a model call, and before the response cache.

        Args:
            inv: The model call. Assign its `request` to change what is sent.
        """
        return None

    def after_llm(self, inv: LLMInvocation, response: LLMResponse, /) -> Any:
        """After a reply, cached or not; return an `LLMResponse` to replace it.

        Args:
            inv: The model call.
            response: The reply, as earlier hooks left it.
        """
        return None

    def on_llm_error(self, inv: LLMInvocation, error: BaseException, /) -> Verdict:
        """After the model failed.

        Args:
            inv: The model call.
            error: Why it failed.
        """
        return None

    def on_llm_end(self, inv: LLMInvocation, result: LLMResponse | BaseException, /) -> Nothing:
        """Once for every outcome: the reply, or what ended the call.

        Args:
            inv: The model call.
            result: The reply or the exception.
        """
        return None

    def before_node(self, inv: NodeInvocation, /) -> Verdict:
        """Before a flow node.

        Args:
            inv: The node, with the flow's state.
        """
        return None

    def after_node(self, inv: NodeInvocation, value: Any, /) -> Any:
        """After a flow node; return anything but None to replace its updates.

        Args:
            inv: The node, with the flow's state.
            value: Its updates to the state.
        """
        return None

    def on_node_error(self, inv: NodeInvocation, error: BaseException, /) -> Verdict:
        """After a flow node failed.

        Args:
            inv: The node, with the flow's state.
            error: Why it failed.
        """
        return None

    def on_node_end(self, inv: NodeInvocation, result: Any, /) -> Nothing:
        """Once for every outcome: the node's updates, or what ended it.

        Args:
            inv: The node, with the flow's state.
            result: The updates or the exception.
        """
        return None


def hook_name(hook: Hook) -> str:
    """The hook's `name` attribute, or else the name of its class.

    Args:
        hook: Any hook.
    """
    return str(getattr(hook, "name", "") or type(hook).__name__)
