"""A SQLite file that threads, event loops and processes share."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from agent_adapter._checks import require_amount
from agent_adapter.errors import ConfigError
from agent_adapter.files._private import create_private
from agent_adapter.runtime._threads import STORE_THREADS

T = TypeVar("T")
_FORMATS = "CREATE TABLE IF NOT EXISTS aa_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL)"


class Database:
    """One store's tables in a private WAL file, with every commit synced to disk.

    Args:
        path: The file. Several stores can share one.
        name: The name under which the store records its format's version.
        version: The format that this release reads and writes.
        schema: The statements that create its tables.
        timeout: How many seconds a write waits for another process.
        secure_delete: Whether deleted rows are overwritten.
        reads: Other stores in the file that this one reads, and which must not be newer.

    Raises:
        ConfigError: The file cannot be opened, or is in another format.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        name: str,
        version: int,
        schema: Sequence[str],
        timeout: float,
        secure_delete: bool = False,
        reads: Iterable[str] = (),
    ) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ConfigError(f"the SQLite {name} store needs a file path; or use the memory store")
        self.path = Path(path).expanduser().absolute()
        self._timeout = require_amount("timeout", timeout)
        self._secure_delete = secure_delete
        self._lock = threading.Lock()
        self._open: list[sqlite3.Connection] = []
        weakref.finalize(self, _close_all, self._open).atexit = False
        _databases.add(self)
        try:
            create_private(self.path)
            self._prepare(name, version, schema, set(reads))
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"cannot open {self.path} as the {name} store: {error}") from error
        finally:
            self.close()

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run `query` off the event loop.

        Args:
            query: Gets the connection, inside a transaction.
        """
        return await STORE_THREADS.start(self._run, query, "BEGIN")

    async def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """Run `change` off the event loop as one transaction, with no other writer.

        Args:
            change: Gets the connection. If it raises, nothing is changed.
        """
        return await STORE_THREADS.start(self._run, change, "BEGIN IMMEDIATE")

    async def scrub(self) -> bool:
        """Rewrite the file and empty its log, so that no deleted row is left in either.

        False if another process is reading, which keeps the log as it is.
        """

        def rewrite() -> bool:
            with self._connection() as connection:
                connection.execute("VACUUM")
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        return await STORE_THREADS.start(rewrite)

    def close(self) -> None:
        """Close the connection; the next use opens another."""
        with self._lock:
            _close_all(self._open)

    def pause(self) -> None:
        """Close the connection, and let nobody open another until `go_on`."""
        self._lock.acquire()
        _close_all(self._open)

    def go_on(self) -> None:
        """End a `pause`."""
        self._lock.release()

    def _run(self, work: Callable[[sqlite3.Connection], T], begin: str) -> T:
        with self._connection() as connection, connection:
            connection.execute(begin)
            return work(connection)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if not self._open:
                self._open.append(
                    sqlite3.connect(
                        self.path,
                        timeout=self._timeout,
                        isolation_level=None,
                        check_same_thread=False,
                    )
                )
                self._open[0].execute("PRAGMA synchronous=FULL")
                if self._secure_delete:
                    self._open[0].execute("PRAGMA secure_delete=ON")
            yield self._open[0]

    def _prepare(self, name: str, version: int, schema: Sequence[str], reads: set[str]) -> None:
        def is_current(connection: sqlite3.Connection) -> bool:
            if not connection.execute("PRAGMA table_info(aa_formats)").fetchall():
                return False
            versions = dict(connection.execute("SELECT name, version FROM aa_formats"))
            for held, found in versions.items():
                if found != version if held == name else held in reads and found > version:
                    raise ConfigError(
                        f"{self.path} holds {held} in format {found}, and this release reads "
                        f"format {version}: upgrade Agent Adapter. The file was left as it is"
                    )
            return name in versions

        def create(connection: sqlite3.Connection) -> None:
            if not is_current(connection):
                for statement in (_FORMATS, *schema):
                    connection.execute(statement)
                connection.execute("INSERT INTO aa_formats VALUES (?, ?)", (name, version))

        exists = self._run(is_current, "BEGIN")
        self._switch_to_wal()
        if not exists:
            self._run(create, "BEGIN IMMEDIATE")

    def _switch_to_wal(self) -> None:
        # SQLite does not wait for other processes here, whatever the busy timeout.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                with self._connection() as connection:
                    connection.execute("PRAGMA journal_mode=WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)


def _close_all(connections: list[sqlite3.Connection]) -> None:
    while connections:
        connections.pop().close()


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.Lock()
_held: list[Database] = []


def _close_before_fork() -> None:
    # A connection that crosses a fork makes the child believe in locks that it does not hold.
    _forking.acquire()
    _held.extend(_databases)
    for database in _held:
        database.pause()


def _release_after_fork() -> None:
    while _held:
        _held.pop().go_on()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork,
        after_in_parent=_release_after_fork,
        after_in_child=_release_after_fork,
    )
