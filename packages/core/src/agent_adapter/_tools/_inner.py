"""What a tool says about the calls that its function makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_adapter.exec import Executor
    from agent_adapter.hooks import Hook

    from ._registry import Registry
    from ._spec import ToolSpec


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class InnerCalls:
    """A tool's `inner`: its function only leads to other calls, and is safe to enter again.

    When one of those calls parks, the tool parks too, and keeps its own approval for the return.
    """

    tools: Registry | None = None
    """Where `Executor.resume` finds a parked call's tool; None is beside this tool."""
    executor: Executor | None = None
    """The executor that runs those tools, if not the one that runs this tool."""
    hooks: Sequence[Hook] = ()
    """What the function adds to that executor's hooks, which a resume must add too."""
    secrets: Callable[[Mapping[str, Any]], Iterable[str]] | None = None
    """The keys to mask in a call's arguments. By default all, if one of `tools` has a secret."""
    adapt: Callable[[ToolSpec, Callable[[ToolSpec], ToolSpec]], ToolSpec] | None = None
    """For a stand-in for `tools`: `adapt(tool, change)` is `tool`, calling them as changed."""
