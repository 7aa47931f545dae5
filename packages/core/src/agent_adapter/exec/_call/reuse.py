"""Keeping apart the calls to which a model gave one id.

A bridge names the turn that each call belongs to. The first turn to use an id in a run keeps it,
and each other one gets the id with its turn added.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter.errors import ToolUsageError

if TYPE_CHECKING:
    from agent_adapter._run_state import RunState
    from agent_adapter.approval import ApprovalRecord, ApprovalRequest, PreparedApproval

MAX_REMEMBERED_IDS = 1000
TURN = "turn="
"""Comes before the turn, among the keys of a waiting call."""


def id_in_turn(call_id: str, turn: str) -> str:
    """The id of a call whose model had used `call_id` before.

    Args:
        call_id: The id that the model gave.
        turn: A digest that tells the call from the earlier one.
    """
    suffix = f"_{turn[:16]}"
    return call_id.removesuffix(suffix) + suffix


def is_another_turns(record: ApprovalRecord, turn: str) -> bool:
    return bool(turn) and record.request.resume_data.get("turn", turn) != turn


def is_first_use(run: RunState, call_id: str, user: object) -> bool:
    """Whether this process has seen the id in this run only with `user`."""
    with run.lock:
        seen = run.seen = run.seen or {}
        is_first = seen.setdefault(call_id, user) == user
        if len(seen) > MAX_REMEMBERED_IDS:
            del seen[next(iter(seen))]
    return bool(is_first)


async def prepare_in_turn(port: PreparedApproval, request: ApprovalRequest) -> ApprovalRecord:
    """The record of `request`, under another id if another turn's call has taken its own.

    Args:
        port: Where the request parks.
        request: The call that waits for a decision.
    """
    if not (turn := request.resume_data.get("turn")):
        return await port.prepare(request)
    try:
        if not is_another_turns(record := await port.prepare(request), turn):
            return record
    except ToolUsageError:  # the id is on record with other arguments
        pass
    return await port.prepare(request.copy_with(call_id=id_in_turn(request.call_id, turn)))
