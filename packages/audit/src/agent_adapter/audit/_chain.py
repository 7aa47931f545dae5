"""One writer's records, each of which signs the one before it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agent_adapter.authoring import to_jsonable

from ._entries import AuditEntry
from ._signing import FORMAT, MAX_LINE_BYTES, Key, portable

OPEN, EVENT, SEAL = "open", "event", "seal"
_MAX_TEXT = 256


@dataclass(slots=True)
class Chain:
    """Where a chain stands: `seq` and `mac` are those of its last record."""

    key: Key
    log_id: str
    name: str
    seq: int = -1
    mac: str = ""

    def add(self, type: str, put: Callable[[bytes], object], **fields: Any) -> None:
        """Give the next record's line to `put`; if that raises, the chain stays where it was."""
        link = {"log": self.log_id, "chain": self.name, "seq": self.seq + 1, "prev": self.mac}
        record = portable({"v": FORMAT, "type": type, "ts": time.time(), **link, **fields})
        line, mac = self.key.sign(record)
        if len(line) > MAX_LINE_BYTES:
            line, mac = self.key.sign(record | {"data": {"omitted_bytes": len(line)}})
        put(line)
        self.seq, self.mac = self.seq + 1, mac

    def add_entry(self, entry: AuditEntry, put: Callable[[bytes], object], **more: Any) -> None:
        named = {"action": entry.action, "run_id": entry.run_id, "call_id": entry.call_id}
        fields = to_jsonable({**named, "source": entry.source, "data": entry.data})
        self.add(EVENT, put, ts=entry.ts, **shortened(fields), **more)


def shortened(value: Any) -> Any:
    """A model chooses some of these texts, such as the name of a tool that does not exist."""
    if isinstance(value, str):
        return value[:_MAX_TEXT] + "..." if len(value) > _MAX_TEXT else value
    return {k: shortened(item) for k, item in value.items()} if isinstance(value, dict) else value
