"""All that a call changes at one moment, as one commit on each store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from agent_adapter.approval import ApprovalRecord, DeferredApproval, StateApprovalStore
from agent_adapter.approval._store import RecordStore
from agent_adapter.errors import AdapterError
from agent_adapter.state import Change, StateStore, Write, commit_all, failing_closed

from .._runs import stored
from .._runs.standing import gate_of
from .._setup import Setup
from .call import Call


class Beaten(AdapterError):
    """Another worker got to the call's record first, and left it as `record`."""

    def __init__(self, record: ApprovalRecord) -> None:
        self.record = record


class Commit:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._changes: list[tuple[StateStore, Change[Any]]] = []
        self._edits: list[stored.Edit] | None = None

    def add(self, store: StateStore, change: Change[Any]) -> None:
        self._changes.append((store, change))

    def win(self, store: StateStore, change: Change[tuple[ApprovalRecord, bool]]) -> None:
        """Add a change to a call's record, without which nothing else is changed either."""

        async def winning(is_retry: bool) -> tuple[Sequence[Write], None]:
            writes, (record, is_changed) = await change(is_retry)
            if not is_changed:
                raise Beaten(record)
            return writes, None

        self._changes.insert(0, (store, winning))

    def save_run(self) -> None:
        """Store what this process knows of the run."""
        self._edits = self._edits or []

    def edit_run(self, edit: stored.Edit) -> None:
        self._edits = [*(self._edits or ()), edit]

    async def make(self) -> ApprovalRecord | None:
        """None once it is made; or the call's record, if another worker got to that first."""
        with failing_closed():
            try:
                await self._make()
            except Beaten as lost:
                return lost.record
        return None

    async def _make(self) -> None:
        ctx, stores = self._call.ctx, {id(store): store for store, _ in self._changes}
        home = None if self._edits is None else self._call.setup.home
        # The call's own record goes last, so that no other store's refusal can use a decision up.
        for store in [
            *([home] if home and id(home) not in stores else []),
            *reversed(stores.values()),
        ]:
            changes = [change for where, change in self._changes if where is store]
            if store is not home:
                await commit_all(store, changes)
                continue
            # One at a time: the calls of a run would only make each other's commits fail.
            async with gate_of(ctx.run, ctx.run, ("its record", 1)):
                saving = stored.saving(ctx, store, self._edits or ())
                (await commit_all(store, [*changes, saving]))[-1]()


def joinable(setup: Setup) -> StateApprovalStore | None:
    """The approval store, if a change to it can be part of a larger commit."""
    store = setup.approvals
    own: list[tuple[Callable[..., Any], object]] = [
        (setup.deferred.consume, DeferredApproval.consume),  # type: ignore[union-attr]
        (store.consume, RecordStore.consume),
        (store.finish, RecordStore.finish),
    ]
    is_plain = all(getattr(method, "__func__", None) is ours for method, ours in own)
    return store if is_plain and isinstance(store, StateApprovalStore) else None
