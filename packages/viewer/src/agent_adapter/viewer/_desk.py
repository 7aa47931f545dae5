"""The approvals inbox."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import agent_adapter as aa
from agent_adapter.approval import (
    ApprovalRecord,
    ApprovalRequest,
    ApprovalStore,
    StateApprovalStore,
    approval_context,
)
from agent_adapter.errors import ConfigError, ToolNotFound, ToolUsageError
from agent_adapter.runs import run_key
from agent_adapter.runtime import LoopRunner
from agent_adapter.state import StateStore

_MAX_SHOWN, _MAX_DECIDED = 100, 20


class ApprovalDesk:
    """Shows and decides the parked calls of a store. It never runs one.

    Args:
        path: A SQLite file, a store's URL, a state store or an approval store.
        reviewer: The name that decisions are stored under.
        executor: Validates edits of its tools. Any other must keep each argument's name and type.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | StateStore | ApprovalStore,
        reviewer: str,
        *,
        executor: aa.Executor | None = None,
    ) -> None:
        if isinstance(path, str | os.PathLike):
            require_existing(path)
            path = aa.open_store(path, "approvals")
        elif isinstance(path, StateStore):
            path = StateApprovalStore(path)
        self._store, self.reviewer = path, reviewer
        port = aa.DeferredApproval(path)
        base = executor or aa.Executor(aa.Registry())
        # An executor that parks its calls here knows best where its other records are.
        is_its_own = getattr(base.approval, "store", None) is path
        state = path.state if isinstance(path, StateApprovalStore) and not is_its_own else None
        self._executor = base.derive(approval=port, state=state)
        self._loop = LoopRunner(name="agent_adapter-desk")

    def waiting(self) -> int:
        """How many calls wait for a decision, up to 100."""
        return len(self._loop.run(self._executor.pending(limit=_MAX_SHOWN)))

    def inbox(self) -> dict[str, Any]:
        """The calls that wait, those in doubt and the latest decided, as JSON."""
        records = self._loop.run(self._store.list())
        waiting = [r for r in records if r.decision is None and not r.overdue][:_MAX_SHOWN]
        decided = [record for record in records if record.decision and not record.in_doubt]
        return {
            "pending": [
                shown(r.request) | {"similar": approval_context(r.request, decided).model_dump()}
                for r in waiting
            ],
            "in_doubt": [shown(r.request) for r in self._loop.run(self._executor.in_doubt())],
            "decided": [_with_decision(record) for record in decided[: -_MAX_DECIDED - 1 : -1]],
        }

    def decide(
        self,
        approval_id: str,
        approved: bool,
        *,
        edited_args: dict[str, Any] | None = None,
        reason: str = "",
    ) -> ApprovalRecord:
        """Store a decision; the call runs when its worker or its caller comes back to it."""
        decision = aa.Decision(
            approved=approved, edited_args=edited_args, reason=reason, decided_by=self.reviewer
        )
        if not approved or edited_args is None:
            return self._loop.run(self._executor.decide(approval_id, decision))
        request = self._loop.run(self._store.get(approval_id)).request
        if request.kind == "tool":
            with suppress(ToolNotFound):  # an agent's own tools are in no executor's registry
                return self._loop.run(self._executor.decide(approval_id, decision))
        _require_same_shape(edited_args, request.shown_arguments)
        return self._loop.run(self._store.decide(approval_id, decision))

    def close(self) -> None:
        """Stop the desk's thread."""
        self._loop.stop()


def require_existing(store: str | os.PathLike[str]) -> None:
    """Opening would create the file, and a mistyped path would look like an empty inbox."""
    file = os.fspath(store).removeprefix("sqlite:///")
    if "://" not in file and not Path(file).expanduser().is_file():
        raise ConfigError("the approvals are at no such file or URL: name the executor's store")


def shown(request: ApprovalRequest) -> dict[str, Any]:
    caller = request.caller
    return request.model_dump(include={"approval_id", "tool", "kind", "hint", "created_at"}) | {
        "arguments": request.shown_arguments,
        "caller": caller.user_id or caller.principal_id,
        "run": run_key(request.run_id, caller.owner),
    }


def _with_decision(record: ApprovalRecord) -> dict[str, Any]:
    assert record.decision is not None
    decision = record.decision.model_dump(exclude={"edited_args"})
    edited = record.decision.edited_args is not None
    return shown(record.request) | decision | {"edited": edited, "ran": record.outcome is not None}


def _require_same_shape(edited: dict[str, Any], original: dict[str, Any]) -> None:
    """The first decision stands, so an edit that the tool refuses would leave its call stuck."""

    def kind(value: Any) -> type:
        return float if type(value) is int else type(value)

    faults = sorted(edited.keys() ^ original.keys()) or [
        name
        for name, value in original.items()
        if value is not None and kind(edited[name]) is not kind(value)
    ]
    if faults:
        raise ToolUsageError(
            f"an edit must keep each argument and its type; see {', '.join(faults)}"
        )
