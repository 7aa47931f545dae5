"""A piece of work, such as a flow's node, whose calls get the same ids each time that it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter._context import ToolContext

if TYPE_CHECKING:
    from agent_adapter.errors import AdapterError

    from ._call import Call


class Scope:
    """It stands in a context where a running tool's `Call` would."""

    __slots__ = (
        "around",
        "ctx",
        "id",
        "inner_calls",
        "is_closed",
        "is_retry",
        "reached",
        "stopped",
        "tool_call",
    )

    def __init__(self, id: str, outer: ToolContext, *, is_retry: bool = False) -> None:
        self.id = id
        self.is_retry = is_retry
        self.is_closed = False
        self.around = outer._call if isinstance(outer._call, Scope) else None
        self.reached: set[str] | None = None
        """The ids of the calls that it has made this time."""
        self.stopped: list[AdapterError] | None = None
        """Its calls that parked or are in doubt, even if its code carried on."""
        self.inner_calls: dict[str, int] | None = None
        self.tool_call: Call | None = outer._call and outer._call.tool_call
        ctx = self.ctx = ToolContext(
            outer.run_id,
            id,
            outer.state,
            outer.extras,
            outer.thread_id,
            outer.ledger,
            outer.cache,
            outer.sink,
            None,
            outer.user_id,
            principal=outer.principal,
            parent_call_id=outer.call_id,
            run=outer.run,
            store=outer.store,
        )
        ctx._call, ctx._issued_id = self, id
        ctx._journal, ctx._bridge = outer._journal, outer._bridge

    @property
    def has_ended(self) -> bool:
        return self.is_closed or (self.around is not None and self.around.has_ended)

    @property
    def inner_scope(self) -> Scope:
        return self
