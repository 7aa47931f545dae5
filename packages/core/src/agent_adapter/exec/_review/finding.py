"""Finding the call that a reviewer names by its id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter.errors import ApprovalNotFound

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRecord, ApprovalStore

    from .._executor import Executor


async def record_of(
    executor: Executor, store: ApprovalStore | None, approval_id: str
) -> ApprovalRecord:
    """Return the record of a request for approval, or of a call in doubt.

    Args:
        executor: Knows the calls in doubt.
        store: Holds the requests, if calls are parked.
        approval_id: The id of the request or the call.

    Raises:
        ApprovalNotFound: There is none with this id.
    """
    try:
        if store is None:
            raise ApprovalNotFound("this server has no approval store, so it parks no calls")
        return await store.get(approval_id)
    except ApprovalNotFound:  # a call in doubt need not have had an approval
        for record in await executor.in_doubt():
            if record.approval_id == approval_id:
                return record
        raise
