"""What a tool says about the calls that its function makes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class InnerCalls:
    """A tool's `inner`: its function only leads to other calls, and is safe to enter again.

    When one of those calls parks, the tool parks too, and keeps its own approval for the return.
    """

    tools: Any = None
    """The `Registry` in which a resume finds a parked call's tool; None is beside this tool."""
    executor: Any = None
    """The `Executor` that runs those tools, if not the one that runs this tool."""
    hooks: Sequence[Any] = ()
    """What the function adds to that executor's hooks, which a resume must add too."""
    secrets: Callable[[Mapping[str, Any]], Iterable[str]] | None = None
    """The keys to mask in a call's arguments. By default all, if one of `tools` has a secret."""
    found_by: str = ""
    """The search tool whose results it runs, which lets a provider load them in its own way."""
    adapt: Callable[[Any, Callable[[Any], Any]], Any] | None = None
    """For a stand-in for `tools`: `adapt(tool, change)` is `tool`, calling them as changed."""
