"""One writer's records, each of which signs the one before it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

from agent_adapter.authoring import to_jsonable

from ._entries import AuditEntry
from ._signing import FORMAT, MAX_LINE_BYTES, Key, canonical, portable

OPEN, EVENT, SEAL = "open", "event", "seal"
_MAX_TEXT = 256
_SCALARS = frozenset({str, int, float, bool})


@dataclass(slots=True, eq=False, repr=False)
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
        record = {"v": FORMAT, "type": type, "ts": time.time(), **link, **fields}
        line, mac = self.key.sign(portable(record))
        put(line)
        self.seq, self.mac = self.seq + 1, mac

    def add_entry(
        self, entry: AuditEntry, put: Callable[[bytes], object], earlier_until: float | None = None
    ) -> None:
        """`add`, for an event."""
        line, mac = self.key.sign_text(self._event(entry, _json(entry.data), earlier_until))
        if len(line) > MAX_LINE_BYTES:
            omitted = _json({"omitted_bytes": len(line)})
            line, mac = self.key.sign_text(self._event(entry, omitted, earlier_until))
        put(line)
        self.seq, self.mac = self.seq + 1, mac

    def _event(self, entry: AuditEntry, data: str, earlier_until: float | None) -> str:
        # As `canonical` would write it, but much faster: the fields are in sorted order.
        earlier = "" if earlier_until is None else f'"earlier_until":{_json(earlier_until)},'
        return (
            f'{{"action":{_json(entry.action)},"call_id":{_json(entry.call_id)},'
            f'"chain":{_quoted(self.name)},"data":{data},{earlier}"log":{_quoted(self.log_id)},'
            f'"prev":"{self.mac}","run_id":{_json(entry.run_id)},"seq":{self.seq + 1},'
            f'"source":{_json(entry.source)},"ts":{_json(entry.ts)},"type":"{EVENT}","v":{FORMAT}}}'
        )


def _json(value: Any) -> str:
    """A part of an entry, as the log holds it."""
    kind = type(value)
    if kind is str and len(value) <= _MAX_TEXT and value.isascii():
        return _quoted(value)
    if kind is float and value % 1 > 0:
        return repr(value)
    if kind is dict and _SCALARS.issuperset(map(type, value.values())):
        return _flat_object(*value, *value.values())
    return _any_json(value)


@lru_cache(maxsize=64, typed=True)  # most calls of a tool end alike
def _flat_object(*names_then_values: Any) -> str:
    half = len(names_then_values) // 2
    return _any_json(dict(zip(names_then_values[:half], names_then_values[half:], strict=True)))


def _any_json(value: Any) -> str:
    return canonical(portable(shortened(to_jsonable(value))))


def shortened(value: Any) -> Any:
    """A model chooses some of these texts, such as the name of a tool that does not exist."""
    if isinstance(value, str):
        return value[:_MAX_TEXT] + "..." if len(value) > _MAX_TEXT else value
    return {k: shortened(item) for k, item in value.items()} if isinstance(value, dict) else value
