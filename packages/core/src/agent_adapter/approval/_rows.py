"""A record as every persistent store keeps it."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from agent_adapter.errors import ApprovalStoreCorrupt

from ._records import ApprovalRecord, corrupt, verified

_log = logging.getLogger("agent_adapter.approval")


class ApprovalRow(NamedTuple):
    """The JSON `record` is the truth; the fields before it repeat parts of it for look-ups."""

    approval_id: str
    owner: str
    run_id: str
    call_id: str
    rejoin_key: str
    status: str
    phase: str
    """`waiting`, `started` (in doubt) or `finished`."""
    record: str
    checksum: str

    @classmethod
    def of(cls, record: ApprovalRecord) -> ApprovalRow:
        """The row that holds `record`."""
        text = json.dumps(record.model_dump(mode="json"))
        return cls._make((*_lookup_fields(record), text, _checksum(text)))

    def decode(self) -> ApprovalRecord:
        """The record, or `ApprovalStoreCorrupt` if the row disagrees with itself."""
        if not isinstance(self.record, str) or _checksum(self.record) != self.checksum:
            raise corrupt(self.approval_id, "it does not match its checksum")
        try:
            record = ApprovalRecord.model_validate(json.loads(self.record))
        except ValueError:
            raise corrupt(self.approval_id, "it is not a valid record") from None
        if self[:-2] != _lookup_fields(record):
            raise corrupt(self.approval_id, "its columns do not match its record")
        return verified(record)


def readable(rows: Iterable[ApprovalRow], limit: int | None = None) -> list[ApprovalRecord]:
    """The first `limit` undamaged records; one bad row must not hide a reviewer's inbox."""
    records: list[ApprovalRecord] = []
    for row in rows:
        if len(records) == limit:
            break
        try:
            records.append(row.decode())
        except ApprovalStoreCorrupt as error:
            _log.warning("left out of the list: %s", error)
    return records


def _lookup_fields(record: ApprovalRecord) -> tuple[str, ...]:
    request = record.request
    phase = "finished" if record.finished else "started" if record.in_doubt else "waiting"
    ids = (request.approval_id, request.caller.owner, request.run_id, request.call_id)
    return (*ids, request.rejoin_key, record.status, phase)


def _checksum(text: str) -> str:
    return sha256(text.encode("utf-8")).hexdigest()
