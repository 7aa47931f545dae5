"""Reading what a store holds, and refusing what this release cannot read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agent_adapter.errors import CheckpointStoreCorrupt
from agent_adapter.exec.checkpoints import StoredRun


def stored_run(fields: Mapping[str, Any], *, server_ahead_s: float = 0.0) -> StoredRun:
    """The head in `fields`, where `waiting` is JSON and the lease is by the server's clock."""
    try:
        given = {name: fields[name] for name in StoredRun.model_fields}
        lease = float(given["lease_until"])
        given["lease_until"] = lease and lease - server_ahead_s
        return StoredRun.model_validate(given | {"waiting": json.loads(given["waiting"])})
    except (KeyError, ValueError, TypeError):
        message = f"the head of run {fields.get('run_id')!r} is damaged"
        raise CheckpointStoreCorrupt(message) from None
