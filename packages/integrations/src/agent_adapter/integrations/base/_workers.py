"""What the protocols share, so that a request can reach any worker."""

from __future__ import annotations

from agent_adapter import Executor, ToolSpec
from agent_adapter.approval import (
    ApprovalStore,
    DeferredApproval,
    MemoryApprovalStore,
    StateApprovalStore,
)
from agent_adapter.state import StateStore


class WaitingRoom:
    """Where calls wait for a client's answer: in `store`, the executor's state store, or memory.

    Args:
        store: An approval store of its own, if the host gave one.
        expires_after_s: When a request with no answer becomes a denial.
    """

    def __init__(self, store: ApprovalStore | None, expires_after_s: float) -> None:
        self._expires_after_s, self._is_given = expires_after_s, store is not None
        self._own = self._port(MemoryApprovalStore() if store is None else store)
        self._shared: tuple[StateStore, DeferredApproval] | None = None

    def port_for(self, executor: Executor) -> DeferredApproval:
        """The port that takes the place of the executor's own.

        Args:
            executor: The server's executor.
        """
        if self._is_given or (state := executor.state) is None:
            return self._own
        if (shared := self._shared) is None or shared[0] is not state:
            shared = self._shared = state, self._port(StateApprovalStore(state))
        return shared[1]

    def _port(self, store: ApprovalStore) -> DeferredApproval:
        return DeferredApproval(store, expires_after_s=self._expires_after_s)


def may_come_back(spec: ToolSpec, *, shares_records: bool) -> bool:
    """Whether a dead worker's call may be made again under its ids, with no effect repeated.

    With `shares_records` it had ids, and the executor has that worker's record of it, if it began.

    Args:
        spec: The tool.
        shares_records: Whether the call had ids, and the executor can read the dead worker's
            records.
    """
    return shares_records or bool(spec.idempotent) or spec.effects == "read"
