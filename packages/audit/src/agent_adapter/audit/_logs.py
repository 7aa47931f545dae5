"""A log to read, in a folder or in a state store."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent_adapter import state as st
from agent_adapter.runtime import LoopRunner

from ._errors import AuditLogInvalid
from ._folder import Folder, Manifest, lines_of
from ._shared import BATCH, HEAD, LOG, checked_log
from ._signing import Key, parsed

Where = str | os.PathLike[str] | st.StateStore
"""A folder; or a store's URL, a SQLite file or a state store."""


class FolderLog(Folder):
    def lines(self, chain: str) -> Iterator[bytes]:
        first = self.manifest().starts.get(chain, (1,))[0]
        for number in self.segments().get(chain, ()):
            yield from lines_of(self.segment(chain, number)) if number >= first else ()


class SharedLog:
    def __init__(self, state: st.StateStore, key: Key, loop: LoopRunner) -> None:
        self._state, self.key, self._loop = state, key, loop

    def manifest(self) -> Manifest:
        with st.failing_closed("the audit log's store"):
            (log,) = self._loop.run(self._state.get([LOG]))
        if log is None:
            raise AuditLogInvalid("this store holds no audit log")
        manifest = Manifest(checked_log(log.body, self.key))
        for record in self._scan(HEAD, None):
            head = parsed(line := str(record.body).encode()) or {}
            if self.key.signed(line) and (head["type"], head["chain"]) == ("head", record.key.id):
                manifest.heads[record.key.id] = (head["seq"], head["last"])
            else:
                raise AuditLogInvalid(f"the head of chain {record.key.id} was edited or damaged")
        return manifest

    def chains(self) -> set[str]:
        """All that have records, so that one whose head was deleted is not overlooked."""
        return {record.key.id.partition(".")[0] for record in self._scan(BATCH, None)}

    def lines(self, chain: str) -> Iterator[bytes]:
        for batch in self._scan(BATCH, chain):
            yield from (str(line).encode() for line in batch.body)

    def _scan(self, kind: str, label: str | None) -> Iterator[st.Record]:
        after = None
        while True:
            with st.failing_closed("the audit log's store"):
                page = self._loop.run(self._state.find(kind, label=label, after=after, limit=50))
            yield from page.records
            if (after := page.after) is None:
                return


@contextmanager
def opened(where: Where, key: str | bytes | None) -> Iterator[FolderLog | SharedLog]:
    is_path = isinstance(where, str | os.PathLike) and "://" not in str(where)
    if is_path and not Path(str(where)).expanduser().is_file():
        yield FolderLog(str(where), Key(key))
    else:
        with LoopRunner(name="aa-audit-read") as loop:
            yield SharedLog(st.open_state(where), Key(key), loop)
