"""Finding the calls that turns started and did not finish."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from agent_adapter import ApprovalRequest
from agent_adapter.approval import Caller
from agent_adapter.state import StateStore, scan

from ._journal import id_of_resumed
from ._records import HEAD, OPEN, STEP
from ._replay import unfinished
from ._thread import Thread


async def calls_in_doubt(state: StateStore) -> AsyncIterator[ApprovalRequest]:
    unended = {record.key.id: record async for record in scan(state, OPEN)}
    thread_ids = {}
    async for head in scan(state, HEAD):
        stored, key = head.body["thread"], head.key.id
        if key in unended:
            thread_ids[key] = stored["id"]
        caller = Caller(owner=head.owner, thread_id=stored["id"])
        for parked in Thread.model_validate(stored).waiting if stored.get("parked") else ():
            since = await _notes(state, id_of_resumed(key, parked))
            for call in unfinished(parked.progress.get("notes", {}) | since, parked.run_id, caller):
                yield call
    for key, record in unended.items():
        for id, listing in record.body.items():
            thread_id = listing.get("thread_id") or thread_ids.get(key, "")
            caller = Caller(owner=record.owner, thread_id=thread_id)
            for call in unfinished(await _notes(state, id), listing["run_id"], caller):
                yield call


async def _notes(state: StateStore, journal_id: str) -> dict[str, Any]:
    steps = [step async for step in scan(state, STEP, label=journal_id)]
    steps.sort(key=lambda step: int(step.key.id.rpartition(".")[2]))
    return {name: note for step in steps for name, note in step.body.items()}
