"""What came of resuming a snapshot that the host keeps, for whoever resumes it again."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict

from agent_adapter.cache import digest
from agent_adapter.state import Key, Write, failing_closed

from ._errors import ThreadConflict
from ._records import ANSWER, ThreadRecords
from ._result import Status
from ._thread import ParkedRun, Thread, parked_as

_USED, _USED_KEPT_S = "thread-used", 90 * 86400
_SEQUEL, _SEQUEL_KEPT_S = "thread-sequel", 7 * 86400


class Sequel(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    status: Status
    output: Any = None
    thread: Thread
    """The next snapshot, with only the messages that the resume added."""
    length: int = 0
    """For a stored thread, in place of those: how many messages it then had."""

    async def as_answer(self, records: ThreadRecords, approval_id: str) -> Write:
        """The write that keeps it for a worker that dies before it has told the host."""
        id, body = digest([records.key, approval_id]), self.model_dump(mode="json")
        (old,) = await records.state.get([Key(ANSWER, id)])  # a request can be decided again
        return records.put(ANSWER, id, body, old, ttl=_SEQUEL_KEPT_S, may_shed=True)

    def writes(self, records: ThreadRecords, parked: ParkedRun) -> list[Write]:
        id, body = _id_of(records, parked), self.model_dump(mode="json")
        if (later := parked_as(self.thread, parked)) is not None and _id_of(records, later) == id:
            return []
        return [
            records.put(_USED, id, True, ttl=_USED_KEPT_S, may_shed=True),
            records.put(_SEQUEL, id, body, ttl=_SEQUEL_KEPT_S, may_shed=True),
        ]


async def sequel_of(records: ThreadRecords, parked: ParkedRun) -> Sequel | None:
    """None if no resume of this pause has had an effect and ended."""
    id = _id_of(records, parked)
    with failing_closed():
        used, sequel = await records.state.get([Key(_USED, id), Key(_SEQUEL, id)])
    if used is not None and sequel is None:
        raise ThreadConflict(
            "this snapshot was already resumed, over a week ago: go on from that result's thread"
        )
    return sequel and Sequel.model_validate(sequel.body)


async def answer_of(records: ThreadRecords, approval_id: str) -> Sequel | None:
    with failing_closed():
        (kept,) = await records.state.get([Key(ANSWER, digest([records.key, approval_id]))])
    return kept and Sequel.model_validate(kept.body)


def _id_of(records: ThreadRecords, parked: ParkedRun) -> str:
    asked = [request.approval_id for request in parked.waiting]
    return digest([records.key, parked.run_id, parked.progress, asked])
