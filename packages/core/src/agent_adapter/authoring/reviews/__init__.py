"""For the authors of outboxes, workers and other things that act on parked requests."""

from agent_adapter.approval._deciding import decided
from agent_adapter.approval._expiry import lapsed
from agent_adapter.approval._following import (
    FOLLOW_UP,
    first_follow_ups,
    follow_up_key,
    parking_for,
    scheduled,
)
from agent_adapter.approval._ports import GRANT
from agent_adapter.approval._store import new_record, require_same_answer
from agent_adapter.exec._call.pause import PAUSES
from agent_adapter.exec._runs.callers import context_of

__all__ = [
    "FOLLOW_UP",
    "GRANT",
    "PAUSES",
    "context_of",
    "decided",
    "first_follow_ups",
    "follow_up_key",
    "lapsed",
    "new_record",
    "parking_for",
    "require_same_answer",
    "scheduled",
]
