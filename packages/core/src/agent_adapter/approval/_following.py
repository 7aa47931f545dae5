"""Follow-ups: a record for each party that has to act on a request, due again when it changes.

They are written in the request's own commits, so no crash can come between a change and its news.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from agent_adapter import state as st
from agent_adapter._digest import digest
from agent_adapter.errors import StateForgotten

from ._records import ApprovalRecord, ApprovalRequest

FOLLOW_UP = "approval-follow-up"
FOLLOWERS = "followers"
"""In `resume_data`: each follower's name, and when it is first due."""
_KEPT_S = 30 * 86400.0
_runners: ContextVar[dict[str, str] | None] = ContextVar("agent_adapter.runners", default=None)


@contextmanager
def parking_for(runner: str, run_id: str) -> Iterator[None]:
    """In the block, the run's requests name `runner` as what goes on, unless an outer one does.

    Args:
        runner: The name under which a `Worker` knows the flow or agent.
        run_id: The id of the run.
    """
    token = _runners.set({run_id: runner, **(_runners.get() or {})})
    try:
        yield
    finally:
        _runners.reset(token)


def runner_of(run_id: str) -> str | None:
    return (_runners.get() or {}).get(run_id)


def follow_up_key(follower: str, approval_id: str) -> st.Key:
    """Return the key of the note that a follower keeps on one request.

    Args:
        follower: Who acts on the request later, such as a worker or an outbox.
        approval_id: The id of the request for approval.
    """
    return st.Key(FOLLOW_UP, digest([follower, approval_id]))


def scheduled(old: st.Record, body: dict[str, Any], due: float | None) -> st.Put:
    """The write that makes a follow-up due at a time, or not until its request changes.

    Args:
        old: The follow-up as it was read.
        body: What it is to hold.
        due: When to look at it again, in seconds since 1970; None waits for a change.
    """
    is_decided = body["is_decided"]
    return st.Put(
        old.key,
        body,
        old.version,
        owner=old.owner,
        labels=() if due is None else (digest(body["follower"]),),
        order=f"{int((due or 0) * 1e6):017d}",
        ttl=_KEPT_S if is_decided else None,
        may_shed=is_decided,
    )


def first_follow_ups(request: ApprovalRequest) -> list[st.Write]:
    """Return the writes that put a new request before each of its followers.

    Args:
        request: The call that waits for a decision.
    """
    writes: list[st.Write] = []
    for follower, due in request.resume_data.get(FOLLOWERS, {}).items():
        body = {"follower": follower, "approval_id": request.approval_id, "run_id": request.run_id}
        key = follow_up_key(follower, request.approval_id)
        absent = st.Record(key, st.ABSENT, None, request.caller.owner)
        writes.append(scheduled(absent, body | {"changes": 0, "is_decided": False}, due))
    return writes


async def news_of(state: st.StateStore, old: ApprovalRecord, new: ApprovalRecord) -> list[st.Write]:
    """The writes that make the request's follow-ups due, if it has a new vote or decision."""
    followers = new.request.resume_data.get(FOLLOWERS)
    if not followers or (old.votes, old.decision) == (new.votes, new.decision):
        return []
    found: list[st.Record | None] = []
    with suppress(StateForgotten):
        found = await state.get([follow_up_key(name, new.approval_id) for name in followers])
    news = {"is_decided": new.decision is not None}
    return [
        scheduled(item, item.body | news | {"changes": item.body["changes"] + 1}, time.time())
        for item in found
        if item is not None
    ]
