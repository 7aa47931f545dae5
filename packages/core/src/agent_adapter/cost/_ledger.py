"""The ledger's port."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from ._entry import LedgerEntry, ToolRow, tool_entry


@runtime_checkable
class LedgerPort(Protocol):
    """Records what calls cost. It is called from any thread and from event loops."""

    def record(self, entry: LedgerEntry, /) -> LedgerEntry:
        """Keep `entry`, in place of any with its identity, and return it priced; never raise.

        Args:
            entry: One billable call.
        """

    def entries(
        self, run_id: str | None = None, *, call_id: str | None = None, owner: str | None = None
    ) -> list[LedgerEntry]:
        """The kept entries that match; None matches anything.

        Args:
            run_id: Keeps those of this run.
            call_id: Keeps those of this call.
            owner: Keeps those of this caller.
        """

    def total_usd(self, run_id: str | None = None, *, owner: str | None = None) -> float:
        """The sum of the known costs; None matches anything.

        Args:
            run_id: Counts only this run.
            owner: Counts only this caller.
        """


def tool_recorder(ledger: LedgerPort) -> Callable[[ToolRow], float | None]:
    """What records a tool call in `ledger` and gives its cost."""
    # Not an inherited one, which would go round a subclass's own `record`.
    if "record_tool" in vars(type(ledger)):
        quick: Callable[[ToolRow], float | None] = getattr(ledger, "record_tool")  # noqa: B009
        return quick
    return lambda row: (ledger.record(entry := tool_entry(row)) or entry).cost_usd
