"""For the authors of outboxes, workers and other things that act on parked requests."""

from agent_adapter.approval._deciding import decided
from agent_adapter.approval._expiry import any_is_decided, lapsed
from agent_adapter.approval._following import (
    FOLLOW_UP,
    FOLLOWERS,
    first_follow_ups,
    follow_up_key,
    parking_for,
    scheduled,
)
from agent_adapter.approval._ports import GRANT
from agent_adapter.approval._store import new_record, require_same_answer
from agent_adapter.exec._call.pause import PAUSES
from agent_adapter.exec._review.finding import record_of
from agent_adapter.exec._runs.callers import context_of

__all__ = [
    "FOLLOWERS",
    "FOLLOW_UP",
    "GRANT",
    "PAUSES",
    "any_is_decided",
    "context_of",
    "decided",
    "first_follow_ups",
    "follow_up_key",
    "lapsed",
    "new_record",
    "parking_for",
    "record_of",
    "require_same_answer",
    "scheduled",
]
