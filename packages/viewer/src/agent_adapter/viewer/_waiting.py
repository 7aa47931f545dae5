"""What became of parked calls. A run's file and a chat may never hear of a decision."""

from __future__ import annotations

from typing import Any

from agent_adapter.runs import RunSummary

from . import _views
from ._chat import ChatHost
from ._desk import ApprovalDesk

_MAX_LOOKED_UP = 20
# A call's state and its status; a run has that of the first which any of its calls is in.
_STATUSES = {
    "pending": "pending",
    "started": "running",
    "approved": "approved",
    "error": "failed",
    "denied": "denied",
    "expired": "denied",
    "ok": "ok",
}


class Waiting:
    def __init__(self, desk: ApprovalDesk | None, chat: ChatHost | None) -> None:
        self._desk, self._chat = desk, chat

    def summary(self, run: RunSummary) -> dict[str, Any]:
        """The run's totals, with its status as the store has it, and where to `review` it."""
        shown, waiting = _views.summary(run), run.waiting
        if not waiting:
            return shown
        if self._chat is not None and (chat_id := self._chat.answering(run.key)):
            return shown | {"review": f"chat/{chat_id}"}
        states = self._states(waiting[-_MAX_LOOKED_UP:])
        if still_open := [name for name, state in states.items() if state == "pending"]:
            return shown | {"review": f"approvals/{still_open[0]}"}
        if len(states) < len(waiting):
            return shown
        return shown | {"status": next(to for of, to in _STATUSES.items() if of in states.values())}

    def chat(self, view: dict[str, Any]) -> dict[str, Any]:
        """The chat, with the present status of each call that was parked when its turn ended."""
        calls = [call for said in view["said"] for call in said["calls"]]
        parked = [c for c in calls if c["status"] == "pending" and "approval_id" in c]
        states = self._states([call["approval_id"] for call in parked])
        for call in parked:
            if (state := states.get(call["approval_id"])) == "pending":
                call["review"] = f"approvals/{call['approval_id']}"
            elif state is not None:
                call["status"] = _STATUSES[state]
        return view

    def _states(self, approval_ids: list[str]) -> dict[str, str]:
        return self._desk.states(approval_ids) if self._desk and approval_ids else {}
