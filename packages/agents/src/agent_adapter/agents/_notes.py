"""What an agent finds again when its work starts over."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from agent_adapter import ToolContext
from agent_adapter.flow import NodeNotes

from ._journal import Journal


class Notes:
    """One agent's notes, in its flow's node and in its turn's journal, where it has those."""

    def __init__(self, ctx: ToolContext, agent: str, journal: Journal | None, is_top: bool) -> None:
        self._node, self._journal, self._prefix = NodeNotes(ctx, agent), journal, ""
        self.is_top = is_top and journal is not None
        """Its calls have the ids that the model gave them, so its messages must be kept."""
        if journal is not None and not is_top:
            place = f"{ctx.call_id} {agent}"
            journal.visits[place] += 1
            self._prefix = f"{place} {journal.visits[place]}: "

    def get(self, name: str, *, in_node: str = "") -> Any:
        """The note, or None. `in_node` is its name in the node, if that is another."""
        if self._journal is None or (note := self._journal.notes.get(self._prefix + name)) is None:
            return self._node.get(in_node or name)
        self._node.set(in_node or name, note)
        return note

    def set(self, name: str, value: Any, *, in_node: str = "") -> None:
        self._node.set(in_node or name, value)
        if self._journal is not None:
            self._journal.set(self._prefix + name, value)

    def following(self, name: str, current: Callable[[], Any]) -> AbstractContextManager[None]:
        if self._journal is None:
            return nullcontext()
        return self._journal.following(self._prefix + name, current)
