"""The calls in doubt that have no approval id, since only a durable run or a turn records them."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from importlib import import_module
from typing import get_args

from agent_adapter import ApprovalRequest
from agent_adapter.approval import ApprovalRecord, Caller
from agent_adapter.authoring.runners import FINISHED, Journal, require_known_format
from agent_adapter.errors import CheckpointNotFound
from agent_adapter.exec.checkpoints import RunStatus, StateCheckpointStore, StoredRun
from agent_adapter.state import StateStore

from ._desk import Desk

_IN_A_RUN = (
    "It is a call of the durable run {run!r}, which is signed: settle it in Python, "
    "with settle_call({run!r}, {call!r}, checkpoint_key=...)."
)
_IN_A_TURN = (
    "It is a call in a turn of the thread {thread!r}: settle it in Python, "
    "by resuming the agent with settled={{{call!r}: ...}}."
)


async def journalled(desk: Desk) -> list[ApprovalRecord]:
    """Running calls are among them. The `hint` of each says how to settle it."""
    if (state := desk.executor.state) is None:
        return []
    records = []
    for calls, how in ((_of_runs(state), _IN_A_RUN), (_of_turns(state), _IN_A_TURN)):
        async for call in calls:
            if not await _has_own_record(desk, call):
                hint = how.format(run=call.run_id, call=call.call_id, thread=call.caller.thread_id)
                request = call.model_copy(update={"hint": hint})
                records.append(ApprovalRecord(request=request, status="approved", consumed=True))
    return records


async def _has_own_record(desk: Desk, call: ApprovalRequest) -> bool:
    """Such a record knows better what became of the call."""
    for store in (desk.store, desk.executor.setup.effects):
        if await store.find(call.run_id, call.call_id, owner=call.caller.owner) is not None:
            return True
    return False


async def _of_runs(state: StateStore) -> AsyncIterator[ApprovalRequest]:
    store = StateCheckpointStore(state)
    for status in get_args(RunStatus):
        for run in () if status in FINISHED else await store.list(status):
            for call in await _of_run(store, run):
                yield call


async def _of_run(store: StateCheckpointStore, run: StoredRun) -> list[ApprovalRequest]:
    """The run's signature is not checked, as that takes its key. This only shows what it holds."""
    try:
        entries = list(map(json.loads, (await store.load(run.run_id, owner=run.owner))[1]))
    except CheckpointNotFound:  # it has ended and been purged since it was listed
        return []
    require_known_format(entries[0].get("format"), f"run {run.run_id!r}")
    return [
        ApprovalRequest(
            approval_id="",
            run_id=run.run_id,
            call_id=entry["call"],
            tool=entry["tool"],
            arguments=entry["arguments"],
            created_at=entry["at"],
            caller=Caller.model_validate(entries[0]["caller"]),
            resume_data={"secrets": entry.get("secrets", [])},
        )
        for entry in Journal(None, entries).calls.values()
        if not {"outcome", "is_safe"} & entry.keys()
    ]


async def _of_turns(state: StateStore) -> AsyncIterator[ApprovalRequest]:
    try:
        agents = import_module("agent_adapter.agents")
    except ModuleNotFoundError:
        return
    for call in await agents.ThreadStore(state).in_doubt():
        yield call
