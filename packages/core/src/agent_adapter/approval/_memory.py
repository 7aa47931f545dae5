"""Approvals in the memory of one process."""

from __future__ import annotations

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count
from agent_adapter.state import MemoryStateStore

from ._state import StateApprovalStore

_ROOM_FOR_RUNS = 100_000


@checks_types
class MemoryApprovalStore(StateApprovalStore):
    """An `ApprovalStore` for one process, safe across its threads and event loops.

    Args:
        max_records: Past this many, the record that finished first is dropped. An open one never
            is.
    """

    def __init__(self, *, max_records: int = 10000) -> None:
        room = 3 * require_count("max_records", max_records) + _ROOM_FOR_RUNS
        super().__init__(MemoryStateStore(max_records=room), max_records=max_records)
