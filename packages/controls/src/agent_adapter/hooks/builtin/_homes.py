"""Where a hook that was given no store keeps its state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from agent_adapter import ToolContext
from agent_adapter.runtime import end_of_run
from agent_adapter.state import StateStore

View = TypeVar("View")
_MOST_STORES = 256
_AFTER_RUN_S = 86400.0  # for a call in flight when its run ends, and for a clock that is wrong


class Homes(Generic[View]):
    """Picks a view of the executor's state store for each call, or else the hook's own."""

    def __init__(self, own: View, view_of: Callable[[StateStore], View] | None) -> None:
        self.latest = own
        """What a context with no store gets, so that it counts where the others do."""
        self._view_of = view_of
        self._views: dict[int, View] = {}  # each keeps its store alive, so no id is reused

    def of(self, ctx: ToolContext) -> View:
        if ctx.store is None or self._view_of is None:
            return self.latest
        if (view := self._views.get(id(ctx.store))) is None:
            if len(self._views) >= _MOST_STORES:
                self._views = {}
            view = self._views.setdefault(id(ctx.store), self._view_of(ctx.store))
        self.latest = view
        return view


def kept_until(run_id: str) -> float | None:
    """When the records of a run can go; None for a run that may come back at any time."""
    end = end_of_run(run_id)
    return None if end is None else end + _AFTER_RUN_S
