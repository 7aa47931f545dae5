"""Writing a log to a folder."""

from __future__ import annotations

import io
import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import count

from filelock import FileLock, Timeout

from agent_adapter.authoring import checks_types, require_amount, require_count, reset_after_fork
from agent_adapter.errors import ConfigError

from ._chain import OPEN, SEAL, Chain
from ._entries import AuditEntry
from ._errors import AuditLogInvalid
from ._folder import Folder, is_torn, lines_of, private
from ._signing import Key, parsed

_log = logging.getLogger("agent_adapter.audit")
_DAY_S = 86400
_MOST_UNWRITTEN = 500


@checks_types
class FileAuditStore:
    """Signed segments of JSON lines in `folder`. Each writer has a chain of its own there.

    Args:
        folder: Private to its user, if it is created here.
        key: At least 16 bytes; by default, those in `AA_AUDIT_KEY`.
        max_bytes: The size at which a segment is sealed, and the next is begun.
        rotate_daily: Also do that when the UTC day changes.
        fsync: Wait for the disk after each entry, or after each `batch`.
        keep_open: For many short processes: leave the segment unsealed at `close`, and go on with
            an unsealed one, so that each process does not add a file.
        keep_days: When a segment is begun, delete those whose events are all older than this.

    Raises:
        ConfigError: There is no key, or the folder cannot be used.
        AuditLogInvalid: The log that is there does not verify.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        key: str | bytes | None = None,
        max_bytes: int = 10_000_000,
        rotate_daily: bool = True,
        fsync: bool = True,
        keep_open: bool = False,
        keep_days: float | None = None,
    ) -> None:
        self._keep_days = keep_days if keep_days is None else require_amount("keep_days", keep_days)
        self._max_bytes = require_count("max_bytes", max_bytes)
        self._rotates_daily, self._syncs, self._keeps_open = rotate_daily, fsync, keep_open
        self._folder = Folder(folder, Key(key))
        self.folder = self._folder.path
        try:
            self._folder.prepare()
        except OSError as error:
            raise ConfigError(f"cannot keep an audit log in {self.folder}: {error}") from error
        except AuditLogInvalid as error:
            raise AuditLogInvalid(
                f"cannot add to the audit log in {self.folder}: {error}"
            ) from None
        self._writer: _Writer | None = None
        reset_after_fork(self)

    def _reset(self) -> None:
        if self._writer is not None:
            self._writer.close_file()  # the chain stays with the parent process
        self._lock, self._writer, self._is_batching = threading.RLock(), None, False
        self._unwritten: list[AuditEntry] = []

    def write(self, entry: AuditEntry, /) -> None:
        with self._lock:
            if not self._is_batching:
                with self.batch():
                    self._append([entry])
                return
            if len(self._unwritten) >= _MOST_UNWRITTEN:
                self._append(self._unwritten)
            self._unwritten.append(entry)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Write the block's entries together, and wait for the disk once.

        Those that the disk refuses are kept in memory, and written before any later one.
        """
        with self._lock:
            self._leave_if_gone()
            self._append(self._unwritten)
            self._is_batching = True
            try:
                yield
            finally:
                self._is_batching = False
                self._append(self._unwritten)
            if self._syncs and self._writer is not None:
                self._writer.sync()

    def digest(self, text: str, /) -> str:
        return self._folder.key.digest(text)

    def close(self) -> None:
        with self._lock:
            self._append(self._unwritten)
            writer, self._writer = self._writer, None
            if writer is not None:
                writer.end(seals=not self._keeps_open)

    def _append(self, entries: list[AuditEntry]) -> None:
        """Move `entries` into the log. After an exception, the list holds those that are not."""
        while entries:
            if self._writer is None:
                self._folder.prepare()
                self._writer = _Writer.of_a_free_chain(self._folder, self._keeps_open)
            writer = self._writer
            is_stale = self._rotates_daily and writer.day != time.time() // _DAY_S
            if writer.is_open and (writer.size >= self._max_bytes or is_stale):
                writer.seal()
            if not writer.is_open:
                writer.open()
                if self._keep_days is not None:
                    self._folder.drop_older(time.time() - self._keep_days * _DAY_S)
            del entries[: writer.fill(entries, self._max_bytes)]

    def _leave_if_gone(self) -> None:
        """Entries in a file that was deleted or moved away would be in no log."""
        if (writer := self._writer) is not None and writer.is_gone:
            _log.error("the audit log in %s was deleted or moved, and starts afresh", self.folder)
            self._writer = None
            writer.abandon()


class _Writer:
    """The holder of one chain's lock."""

    def __init__(self, folder: Folder, chain: Chain, lock: FileLock) -> None:
        self.chain, self._folder, self._lock = chain, folder, lock
        self._file: io.FileIO | None = None
        self._number = self.size = 0
        self.day = 0.0

    @classmethod
    def of_a_free_chain(cls, folder: Folder, keeps_open: bool) -> _Writer:
        for name in (f"w{number:03d}" for number in count(1)):
            lock = folder.lock(name)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            writer = cls(folder, Chain(folder.key, "", name), lock)
            try:
                if writer._continue(keeps_open):
                    return writer
            except BaseException:
                writer.close_file()
                lock.release()
                raise
            lock.release()
            _log.warning("chain %s of the audit log does not verify, and is left as it is", name)
        raise AssertionError("unreachable")

    @property
    def is_open(self) -> bool:
        return self._file is not None

    @property
    def is_gone(self) -> bool:
        if self._file is None:
            return False
        try:
            named = self._folder.segment(self.chain.name, self._number).stat()
        except OSError:
            return True
        return not os.path.samestat(named, os.fstat(self._file.fileno()))

    def _continue(self, keeps_open: bool) -> bool:
        """Go to the chain's end, and seal what a crash left open; False if it was tampered with."""
        folder, chain = self._folder, self.chain
        manifest = folder.manifest()
        chain.log_id, head = manifest.log_id, manifest.heads.get(chain.name)
        has_head, torn, is_sealed = head is None, 0, True
        # A crash can leave the newest segment empty, so the one before it is read too.
        for self._number in folder.segments().get(chain.name, [])[-2:]:
            self.size, path = 0, folder.segment(chain.name, self._number)
            for line in lines_of(path):
                if not torn and is_torn(line):
                    torn = len(line)
                    continue
                record = parsed(line) if folder.key.signed(line) else None
                if torn or record is None or (chain.mac and record.get("prev") != chain.mac):
                    return False
                self.day = record["ts"] // _DAY_S
                chain.seq, chain.mac, is_sealed = (
                    record["seq"],
                    record["mac"],
                    record["type"] == SEAL,
                )
                has_head, self.size = (
                    has_head or head == (chain.seq, chain.mac),
                    self.size + len(line),
                )
        if not has_head or (torn and is_sealed and self.size):
            return False
        if not is_sealed:
            self._file = self._opened(self._number)
            if torn or not (keeps_open and self.size):
                self.seal(recovered=True, torn_bytes=torn)
        elif self._number and not self.size:
            self._number -= 1
        return True

    def open(self) -> None:
        self.size, self.day = 0, time.time() // _DAY_S
        self._file = self._opened(self._number + 1)
        try:
            self.chain.add(OPEN, self.append, segment=self._number + 1, key_id=self.chain.key.id)
        except BaseException:
            self.close_file()
            raise
        self._number += 1
        self._publish()

    def fill(self, entries: Sequence[AuditEntry], max_bytes: int) -> int:
        """Append entries until the segment is full, in one write, and return how many."""
        chain, size, lines = copy(self.chain), self.size, list[bytes]()
        for entry in entries:
            chain.add_entry(entry, lines.append)
            if (size := size + len(lines[-1])) >= max_bytes:
                break
        self.append(b"".join(lines))
        self.chain = chain
        return len(lines)

    def seal(self, **facts: object) -> None:
        self.chain.add(SEAL, self.append, **facts)
        try:
            self._publish()
        finally:
            self.close_file()

    def append(self, line: bytes) -> None:
        assert self._file is not None
        try:
            written = 0
            while written < len(line):
                written += self._file.write(line[written:])
        except BaseException:
            self._file.truncate(self.size)  # or a full disk would leave half a line
            raise
        self.size += len(line)

    def sync(self) -> None:
        if self._file is not None:
            os.fsync(self._file.fileno())

    def end(self, *, seals: bool) -> None:
        try:
            if self.is_open and seals:
                self.seal()
        finally:
            self.close_file()
            self._lock.release()

    def abandon(self) -> None:
        """Seal the segment wherever it now is, and leave the manifest at its old place alone."""
        try:
            self.chain.add(SEAL, self.append)
            self.sync()
        finally:
            self.close_file()
            self._lock.release()

    def close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def _opened(self, number: int) -> io.FileIO:
        """The segment, cut to `size`: what lies beyond is a line that a crash tore."""
        file = io.FileIO(self._folder.segment(self.chain.name, number), "a", opener=private)
        file.truncate(self.size)
        return file

    def _publish(self) -> None:
        self.sync()
        self._folder.note_head(self.chain.name, (self.chain.seq, self.chain.mac))
