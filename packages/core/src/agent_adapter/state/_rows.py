"""Records as flat text, for back ends whose servers know nothing of JSON."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from agent_adapter.runtime._fork import reset_after_fork
from agent_adapter.runtime._ids import quick_id

from ._port import MAX_LABELS, Key, Record, cursor_of


class StateRow(NamedTuple):
    """A record's columns. Body and owner are ASCII JSON, so any server can hold any text."""

    kind: str
    """The key's kind."""
    id: str
    """The key's id."""
    version: str
    """Changes with each write."""
    body: str
    """The record's data."""
    expires_at: float | None
    """When it expires, in seconds since 1970."""
    owner: str
    """Whose it is."""
    owner_key: str
    """A digest, since an index holds only short texts."""
    position: str
    """What `find` sorts it by."""
    label0: str | None = None
    """Its first label."""
    label1: str | None = None
    """Its second label."""
    label2: str | None = None
    """Its third label."""
    label3: str | None = None
    """Its fourth label."""

    @classmethod
    def of(cls, record: Record) -> StateRow:
        """The row that holds `record`.

        Args:
            record: A record of the state store.
        """
        (kind, id), version, body, owner, labels, _, expiry = record
        indexed = (*_owner_columns(owner), cursor_of(record), *labels)
        return cls(kind, id, version, json.dumps(body), expiry, *indexed)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that it has."""
        return tuple(label for label in self[-MAX_LABELS:] if isinstance(label, str))

    def record(self) -> Record:
        """Its record. Damaged JSON comes as text, for its reader to refuse; it hides no other."""
        body, owner, order = _loaded(self.body), _loaded(self.owner), self.position.split("\x1f")[0]
        key = Key(self.kind, self.id)
        return Record(key, self.version, body, owner, self.labels, order, self.expires_at)


def owner_key(owner: str) -> str:
    """A short name for an owner, for an index.

    Args:
        owner: The caller, as `ToolContext.owner` names it.
    """
    return sha256(owner.encode(errors="surrogatepass")).hexdigest()[:32]


@lru_cache(maxsize=256)
def _owner_columns(owner: str) -> tuple[str, str]:
    return json.dumps(owner), owner_key(owner)


def _loaded(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


class Senders:
    """Numbers commits, so that a server can tell one that it has made from one that is new.

    A sender has one commit under way at a time, and its numbers grow. So the server needs to keep
    only the latest number of each, and answers True to a commit whose number is not above that.
    """

    def __init__(self) -> None:
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[str, int]] = []

    @contextmanager
    def turn(self) -> Iterator[tuple[str, int]]:
        """A sender's name and the number for one commit, however often that is sent."""
        with self._lock:
            name, number = self._idle.pop() if self._idle else (quick_id(""), 1)
        yield name, number
        self._idle.append((name, number + 1))
