"""From an executor's events to a store, on a thread of its own."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Self

from agent_adapter import Executor
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_methods,
    require_type,
    reset_after_fork,
)
from agent_adapter.errors import ConfigError
from agent_adapter.exec import runner_for
from agent_adapter.tracing import PROCESS_SINK, Event, EventType, RequiredSink

from ._entries import AuditEntry, Selector, is_refusal
from ._errors import AuditUnavailable
from ._files import FileAuditStore
from ._folder import DEFAULT_FOLDER
from ._processes import at_childs_exit, may_be_child, may_end_abruptly
from ._stores import AuditStore

if TYPE_CHECKING:
    from agent_adapter.sinks import BatchWriter

    from ._feeds import AuditFeed

_log = logging.getLogger("agent_adapter.audit")
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.05, 5.0
_STOP_TIMEOUT_S = 30.0
_MOST_LAG_S = 1.0
_LINGER_S = 0.02
_FED_AT_ONCE, _MOST_UNFED = 200, 100_000
_MOST_REFUSALS = 100_000  # waiting in memory; more are only counted


class AuditSink(RequiredSink):
    """Logs the events that matter to security in `store`, and ignores the rest.

    An entry that the store refuses is tried again. No tool starts while the store fails, while
    the log is behind, or before the approvals so far are stored.

    Args:
        store: Where the entries go.
        fail_closed: Start no tool until every earlier entry is stored, nor after `stop`.
        max_queue: How many entries may wait before the log counts as behind.
        all_calls: Log the outcome of every tool call, not only of approved and refused ones.
        timeout_s: How long a call waits for the store, before `AuditUnavailable`.
        feeds: Each gets a copy of what is stored. One that fails is tried again, and stops no call.
    """

    wants_starts = False

    def __init__(
        self,
        store: AuditStore,
        *,
        fail_closed: bool = False,
        max_queue: int = 10000,
        all_calls: bool = False,
        timeout_s: float = 5.0,
        feeds: Sequence[AuditFeed] = (),
    ) -> None:
        self._feeds = [_writer_for(feed) for feed in feeds]
        self.store = require_type("store", store, AuditStore)
        self._is_strict, self._pid = fail_closed, os.getpid()
        self._max_queue = require_count("max_queue", max_queue)
        self._timeout_s = require_amount("timeout_s", timeout_s)
        self._all_calls, self._is_stopped = all_calls, False
        reset_after_fork(self)
        atexit.register(self.stop)

    def _reset(self) -> None:
        self._selector = Selector(self.store.digest, self._all_calls)
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._queue: deque[AuditEntry] = deque()
        self._thread: threading.Thread | None = None
        self._accepted = self._written = self._stored = self._lost = 0
        self._must_store = 0  # how many entries no tool may start without
        self._behind_since = 0.0
        self._failure = ""
        self._is_idle = self._is_lingering = self._is_hurried = self._may_be_child = False
        self._unfed: list[AuditEntry] = []
        self._waiting: dict[asyncio.Future[None], int] = {}  # for so many entries to be stored

    def emit(self, event: Event, /) -> None:
        if not self._is_stopped and (entry := self._selector.entry_for(event)) is not None:
            self._accept(entry)

    def record(self, entry: AuditEntry) -> None:
        """Log a fact of your own.

        Args:
            entry: The fact.

        Raises:
            AuditUnavailable: `max_queue` entries wait, or the log was stopped.
        """
        require_type("entry", entry, AuditEntry)
        require_amount("the entry's ts", entry.ts, allow_zero=True)
        require_methods("the entry's data", entry.data, "items")
        if len(self._queue) >= self._max_queue and not self.flush(self._timeout_s):
            raise AuditUnavailable(f"the entry was not logged, because {self._trouble()}")
        self._accept(entry)

    def _accept(self, entry: AuditEntry) -> None:
        with self._lock:
            if self._is_stopped:
                raise AuditUnavailable("the audit log was stopped: start another")
            if self._stored == self._accepted:
                self._behind_since = time.monotonic()
            is_lost = len(self._queue) >= self._max_queue + _MOST_REFUSALS and is_refusal(entry)
            self._accepted += 1  # with no call before it is queued, so Ctrl-C cannot come between
            if is_lost:
                self._lost += 1
            else:
                self._queue.append(entry)
            if self._is_strict or entry.action == EventType.APPROVAL_DECIDED:
                self._must_store = self._accepted
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="aa-audit", daemon=True)
                self._thread.start()
                at_childs_exit(self.stop)
                self._may_be_child = may_be_child(self._pid)
            if self._is_idle:
                self._is_idle = False
                self._changed.notify_all()
        if self._may_be_child and may_end_abruptly(self._pid):
            self.flush(self._timeout_s)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the entries so far; false if the store is failing, or took over `timeout`.

        Args:
            timeout: The most seconds to wait.
        """
        with self._changed:
            wanted = self._accepted
            self._hurry()
            self._changed.wait_for(lambda: self._stored >= wanted or self._failure, timeout)
            return self._stored >= wanted

    def is_ready(self) -> bool:
        return not (self._is_stopped or self._is_behind())

    async def ready(self) -> None:
        """Return once a tool may start.

        Raises:
            AuditUnavailable: The store fails or is too slow, or a log that fails closed was
                stopped.
        """
        if self._is_stopped:
            if self._is_strict:
                raise AuditUnavailable("the audit log was stopped, and no tool runs without it")
        elif self._is_behind() and not await self._has_caught_up():
            raise AuditUnavailable(f"the tool was not run, because {self._trouble()}")

    async def _has_caught_up(self) -> bool:
        """As `flush`, but any number of calls can wait, since none holds a thread."""
        loop = asyncio.get_running_loop()
        with self._changed:
            if (wanted := self._accepted) <= self._stored or self._failure:
                return self._stored >= wanted
            self._waiting[woken := loop.create_future()] = wanted
            self._hurry()
        deadline = loop.call_later(self._timeout_s, _wake, woken)
        try:
            await woken
        finally:
            deadline.cancel()
            self._waiting.pop(woken)
        return self._stored >= wanted

    def _hurry(self) -> None:
        if self._is_lingering:
            self._is_hurried = True
            self._changed.notify_all()

    def _is_behind(self) -> bool:
        if not (waiting := self._accepted - self._stored):
            return False
        is_late = time.monotonic() - self._behind_since > _MOST_LAG_S
        is_owed = self._stored < self._must_store or bool(self._failure)
        return is_late or is_owed or waiting >= self._max_queue

    def _trouble(self) -> str:
        why = f"fails with {self._failure}" if self._failure else "is too slow"
        return f"the audit log's store {why}"

    def stop(self) -> None:
        """Store what waits, and seal the log. With `fail_closed`, no tool runs after this."""
        atexit.unregister(self.stop)
        PROCESS_SINK.remove(self)
        with self._changed:
            was_stopped, self._is_stopped = self._is_stopped, True
            self._changed.notify_all()
        if self._thread is not None:
            self._thread.join(_STOP_TIMEOUT_S)
        elif not was_stopped:
            self._close()
        for feed in self._feeds:
            feed.stop(self._timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _work(self) -> None:
        pause, is_last = _FIRST_RETRY_S, False
        while not is_last:
            with self._changed:
                if self._failure:
                    self._changed.wait_for(lambda: self._is_stopped, pause)
                else:
                    self._wait_for_work()
                is_last, is_hurried, self._is_hurried = self._is_stopped, self._is_hurried, False
            began = time.monotonic()
            failure = self._store_waiting() if self._queue or self._lost or self._failure else ""
            pause = min(pause * 2, _LONGEST_RETRY_S) if failure else _FIRST_RETRY_S
            with self._changed:
                self._failure = failure
                if not failure:
                    self._stored, self._behind_since = self._written, began
                self._changed.notify_all()
            for woken, wanted in self._waiting.copy().items():
                if failure or wanted <= self._stored:
                    with suppress(RuntimeError):  # its loop has closed
                        woken.get_loop().call_soon_threadsafe(_wake, woken)
            if not failure and (is_last or not is_hurried or len(self._unfed) >= _FED_AT_ONCE):
                self._feed()
        if missing := self._accepted - self._stored:
            _log.error("the audit log was stopped with %d entries not stored", missing)
        else:  # a seal would say that nothing is missing
            self._close()

    def _wait_for_work(self) -> None:
        if self._is_lingering:  # one call's outcome shares a write with the next call's start
            self._changed.wait_for(lambda: self._is_hurried or self._is_stopped, _LINGER_S)
        self._is_lingering, self._is_idle = False, True
        self._changed.wait_for(lambda: self._queue or self._lost or self._unfed or self._is_stopped)
        self._is_lingering, self._is_idle = self._is_strict, False

    def _store_waiting(self) -> str:
        """The class of the store's failure, if it fails."""
        try:
            with getattr(self.store, "batch", nullcontext)():
                for _ in range(len(self._queue)):
                    self.store.write(self._queue[0])
                    self._unfed.append(self._queue.popleft())
                    self._written += 1
                if lost := self._lost:
                    self.store.write(AuditEntry("audit.lost", time.time(), data={"count": lost}))
                    _log.error("the audit log had room only to count %d refusals", lost)
                    with self._changed:
                        self._lost, self._written = self._lost - lost, self._written + lost
        except Exception as error:
            if not self._failure:
                log_failure(_log, "the audit log's store", error)
            return type(error).__name__
        return ""

    def _feed(self) -> None:
        for feed in self._feeds:
            for entry in self._unfed:
                feed.write(entry)
        self._unfed.clear()

    def _close(self) -> None:
        try:
            self.store.close()
        except Exception as error:
            log_failure(_log, "sealing the audit log", error)


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


def _writer_for(feed: AuditFeed) -> BatchWriter[AuditEntry]:
    from agent_adapter.sinks import BatchWriter

    require_methods("each of feeds", feed, "send")
    return BatchWriter(feed.send, _MOST_UNFED, f"audit feed {type(feed).__name__}")


@checks_types
def audit(
    executor: Executor | None = None,
    *,
    folder: str | os.PathLike[str] = DEFAULT_FOLDER,
    key: str | bytes | None = None,
    store: AuditStore | None = None,
    max_bytes: int = 10_000_000,
    fsync: bool = True,
    fail_closed: bool = False,
    all_calls: bool = False,
    keep_days: float | None = None,
    feeds: Sequence[AuditFeed] = (),
) -> AuditSink:
    """Keep a signed log of an executor's decisions. Call `stop()` on the result to seal it.

    The log covers the executors that are derived from it, and those that it is derived from.

    Args:
        executor: The executor to log; by default, the default one.
        folder: Where the log's files go.
        key: At least 16 bytes; by default, those in `AA_AUDIT_KEY`.
        store: Gets the entries, in place of a folder.
        max_bytes: The size at which a file is sealed, and the next is begun.
        fsync: Whether to wait for the disk after each write.
        fail_closed: Start no tool until every earlier entry is stored, nor after `stop`.
        all_calls: Log the outcome of every tool call, not only of approved and refused ones.
        keep_days: After how many days sealed files are deleted; by default, never.
        feeds: Each gets a copy of what is stored.

    Raises:
        ConfigError: There is no key, or a `store` is given together with `key` or `keep_days`.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> from agent_adapter.audit import audit, read_entries
        >>> executor, key = aa.Executor(tools), "a secret of 16 bytes or more"
        >>> with audit(executor, folder="audit", key=key, all_calls=True):
        ...     executor.run_sync("add", {"a": 1, "b": 2})
        3
        >>> [entry["action"] for entry in read_entries("audit", key)]
        ['tool.finish']
    """
    runner = require_type("executor", runner_for(executor), Executor)
    if store is None:
        store = FileAuditStore(
            folder, key=key, max_bytes=max_bytes, fsync=fsync, keep_days=keep_days
        )
    elif key is not None or keep_days is not None:
        raise ConfigError("a store has its own key and keep_days: pass those to the store")
    sink = AuditSink(store, fail_closed=fail_closed, all_calls=all_calls, feeds=feeds)
    runner.add_sink(sink)
    PROCESS_SINK.add(sink)
    return sink
