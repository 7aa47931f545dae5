"""A request that nobody decides in time becomes a denial."""

from __future__ import annotations

from contextlib import suppress

from agent_adapter.errors import ApprovalAlreadyDecided, ApprovalExpired

from ._records import EXPIRY, ApprovalRecord, verified
from ._store import ApprovalStore


async def lapsed(store: ApprovalStore, record: ApprovalRecord) -> ApprovalRecord:
    """`record`, verified, and with its denial stored if it is overdue."""
    if not verified(record).overdue:
        return record
    with suppress(ApprovalExpired, ApprovalAlreadyDecided):
        await store.decide(
            record.approval_id, EXPIRY.copy_with(decided_at=record.request.expires_at)
        )
    return verified(await store.get(record.approval_id))


async def still_pending(store: ApprovalStore, limit: int | None = None) -> list[ApprovalRecord]:
    """The oldest requests that can still be decided; the overdue ones on the way are denied."""
    while True:
        records = await store.list("pending", limit=limit)
        if not (overdue := [record for record in records if record.overdue]):
            return records
        for record in overdue:
            await lapsed(store, record)
