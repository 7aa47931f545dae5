"""One caller's records in a state store."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from agent_adapter import state as st
from agent_adapter.approval import ApprovalRecord, StateApprovalStore
from agent_adapter.errors import ConfigError
from agent_adapter.exec.checkpoints import StateCheckpointStore
from agent_adapter.hooks import redact

CALLS = ("approval", "effect")
LOGINS = ("login-session", "upstream-login")
"""They are credentials, so an export only says that they exist."""
# What can still be decided or resumed goes first, so that an erasure cut short leaves none of it.
ERASED = (
    *LOGINS,
    *("grant", *CALLS, "approval-follow-up", "checkpoint", "checkpoint-part", "checkpoint-purged"),
    *("thread", "thread-open", "thread-step", "thread-snapshot", "thread-part", "thread-sequel"),
    *("thread-answer", "thread-forgotten", "artifact", "artifact-version"),
    *("history", "history-chunk", "repeats", "circuit", "hook-call", "audit-name"),
    *("idempotency-key", "mcp-task", "a2a-task", "ag-ui-open", "ag-ui-pause"),
)
DISOWNED = ("call", "run", "used-checkpoint", "thread-used")
"""Digests, counts and marks. They lose their owner and stay, or erasing would let calls repeat."""
KEPT = ("budget",)
# Each moves its format 1 records in, once it is made on a store.
_VIEWS = {
    "agent_adapter.agents": "ThreadStore",
    "agent_adapter.integrations.mcp": "StateTaskStore",
    "agent_adapter.server": "StateIdempotencyStore",
}


def state_of(store: object) -> st.StateStore:
    """The state store behind a path, a URL, or one of the store classes."""
    inner = getattr(store, "state", store)
    if (
        not isinstance(inner, st.StateStore)
        and not isinstance(inner, str)
        and not hasattr(inner, "__fspath__")
    ):
        raise ConfigError(
            f"stores takes paths, URLs and stores on a state store, got {type(store).__name__}"
        )
    state = st.open_state(inner)
    if hasattr(state, "migrations"):
        StateApprovalStore(state), StateCheckpointStore(state)
        for module, view in _VIEWS.items():
            with suppress(ModuleNotFoundError):
                getattr(import_module(module), view)(state)
    return state


async def owned(state: st.StateStore, kind: str, owners: Iterable[str]) -> list[st.Record]:
    return [record for owner in owners async for record in st.scan(state, kind, owner=owner)]


async def principals_over(state: st.StateStore, user_id: str) -> set[str]:
    """The owners that have this user under some principal."""
    kinds, ending = ("run", "call", "checkpoint", "thread"), f"/user:{user_id}"
    owners = {record.owner for kind in kinds async for record in st.scan(state, kind)}
    return {o for o in owners if o.startswith("principal:") and f"/{o.partition('/')[2]}" == ending}


def readable(record: st.Record) -> Any:
    """Its body, with the JSON that is stored as text read, and with secrets masked."""
    if record.key.kind in LOGINS:
        return {"source": record.body.get("source"), "expires_at": record.expires_at}
    body = record.body
    with suppress(ValueError, KeyError, TypeError):  # a damaged record is given as it is
        if record.key.kind in CALLS:
            call = ApprovalRecord.model_validate_json(body["record"])
            body = redact(call.model_dump(mode="json"), match=call.request.hides)
        elif record.key.kind == "checkpoint-part":
            body = [json.loads(entry) for entry in body]
        elif record.key.kind == "checkpoint":
            body = body | {"tail": [json.loads(entry) for entry in body["tail"]]}
    return redact(body)


async def erase(state: st.StateStore, record: st.Record) -> None:
    def plan(now: st.Record | None) -> tuple[list[st.Write], None]:
        if now is None:
            return [], None
        if now.key.kind in DISOWNED:
            ttl = None if now.expires_at is None else max(now.expires_at - time, 1)
            kept = st.Put(now.key, now.body, now.version, ttl=ttl, may_shed=True)
            return [kept], None
        if now.key.kind == "approval":
            return StateApprovalStore(state).deleting(now), None
        return [st.Delete(now.key, now.version)], None

    time = await state.now() if record.expires_at is not None else 0.0
    await st.update(state, [record.key], plan)
