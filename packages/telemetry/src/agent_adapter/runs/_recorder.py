"""Writing each run's events to a file, on a thread of its own."""

from __future__ import annotations

import atexit
import logging
import math
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Self

from agent_adapter import Registry
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_type,
    reset_after_fork,
)
from agent_adapter.errors import ConfigError
from agent_adapter.exec import Executor, PolicyBase, ToolPolicy, runner_for
from agent_adapter.tracing import Event, EventType, SinkHub

from ._content import ContentFilter
from ._files import DEFAULT_FOLDER, RUN_FAILED, SEGMENT, encoded, header, run_key

_log = logging.getLogger("agent_adapter.runs")
_MAX_KNOWN_RUNS, _MAX_BATCH = 10_000, 5000
_ALWAYS_KEPT = (EventType.FLOW_FINISH, EventType.LOOP_FINISH, RUN_FAILED)
_PRUNE_EVERY_S = 3600.0
_FEW, _LINGER_S = 100, 0.02
_TRUNCATED = "custom.recorder.truncated"


@checks_types
class Recorder:
    """An event sink that keeps each run in `folder`. It never makes a call wait.

    Args:
        folder: Private to its user, if it is created here. Processes can share one.
        capture_content: Keep arguments, results, replies and messages too.
        capture_confirm_content: With that, also those of calls that needed approval.
        keep_runs: Older runs are deleted, unless they have a tag.
        max_events_per_run: Later ones are left out, and the run says so.
        max_queue: Events that find this many waiting are counted in `dropped`.
        registry: Its tools with any `confirm` rule always count as needing approval.
        source: A label for these runs, such as the service's name.
        policy: With `registry`, so do the tools about which this policy might ask.
        writer: Letters and digits. Processes that give the same one add to one file for a run, as
            those must that start and end each other's calls.
        keep_days: Older events are deleted too, unless their run has a tag. A run then has a file
            for each UTC day, and `max_events_per_run` counts in each.

    Raises:
        ConfigError: The folder cannot be used, or a setting is invalid.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = DEFAULT_FOLDER,
        *,
        capture_content: bool = False,
        capture_confirm_content: bool = False,
        keep_runs: int = 200,
        max_events_per_run: int = 50000,
        max_queue: int = 10000,
        registry: Registry | Callable[[], Registry] | None = None,
        source: str = "",
        policy: ToolPolicy | None = None,
        writer: str = "",
        keep_days: float | None = None,
    ) -> None:
        self._keep_s = (
            math.inf if keep_days is None else require_amount("keep_days", keep_days) * 86400
        )
        self._pruned_at = 0.0
        if writer and not writer.isalnum():
            raise ConfigError(f"writer takes letters and digits alone, got {writer!r}")
        self._writer = writer
        self.folder = Path(folder).expanduser().absolute()
        self._keep_runs = require_count("keep_runs", keep_runs)
        self._max_events = require_count("max_events_per_run", max_events_per_run)
        self._max_queue = require_count("max_queue", max_queue)
        self._captures = (capture_content, capture_confirm_content)
        self._registry, self._policy, self._source = registry, policy, source
        self.hubs: list[SinkHub] = []
        self._is_stopped = False
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"cannot record runs in {self.folder}: {error.strerror}") from error
        reset_after_fork(self)
        atexit.register(self.stop)

    def _reset(self) -> None:
        self.dropped, self._writer_id = 0, self._writer or secrets.token_hex(4)
        self._queue: SimpleQueue[Event | threading.Event | None] = SimpleQueue()
        self._counts: dict[str, int] = {}
        self._day = ""
        self._content = ContentFilter(*self._captures, self._is_gated)
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    def emit(self, event: Event, /) -> None:
        if self._is_stopped or not event.run_id:
            return
        if self._queue.qsize() >= self._max_queue:
            self.dropped += 1
            if self.dropped == 1:
                _log.warning("the recorder cannot keep up, and leaves events out (max_queue)")
            return
        self._queue.put(event)
        if self._thread is None:
            with self._starting:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._work, name="aa-runs", daemon=True)
                    self._thread.start()

    def flush(self, timeout: float | None = 30.0) -> bool:
        """Wait until the events so far are written; false after `timeout`.

        Args:
            timeout: The most seconds to wait.
        """
        if self._thread is None or not self._thread.is_alive():
            return True
        self._queue.put(done := threading.Event())
        return done.wait(timeout)

    def stop(self) -> None:
        """Write what waits, and record no more."""
        atexit.unregister(self.stop)
        self._is_stopped = True
        for hub in self.hubs:
            hub.remove(self)
        if self._thread is not None:
            self._queue.put(None)
            self._thread.join(30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _is_gated(self, tool: str) -> bool:
        registry = self._registry() if callable(self._registry) else self._registry
        if registry is None or tool not in registry:
            return False
        spec = registry.get(tool)
        policy = self._policy
        is_passed = policy is None or (isinstance(policy, PolicyBase) and policy.settled(spec))
        return spec.confirm is not False or not is_passed

    def _work(self) -> None:
        while True:
            batch = [self._queue.get()]
            if isinstance(batch[0], Event) and self._queue.qsize() < _FEW:
                time.sleep(_LINGER_S)  # a write for each event costs more than the events do
            with suppress(Empty):
                while len(batch) < _MAX_BATCH:
                    batch.append(self._queue.get_nowait())
            try:
                self._write([item for item in batch if isinstance(item, Event)])
            except Exception as error:
                log_failure(_log, "the recorder", error)
            for waiter in (item for item in batch if isinstance(item, threading.Event)):
                waiter.set()
            if any(item is None for item in batch):
                return

    def _write(self, events: list[Event]) -> None:
        by_run: dict[tuple[str, str], list[Event]] = defaultdict(list)
        for event in events:
            by_run[event.run_id, event.owner].append(event)
        # A run may never end, as a gateway's caller's does not, so its days age apart.
        if self._keep_s != math.inf and (day := f"_{time.time() // 86400:.0f}") != self._day:
            self._day, self._counts = day, {}
        has_new_run = False
        for (run_id, owner), some in by_run.items():
            key = run_key(run_id, owner)
            lines = b"".join(self._line(key, event) for event in some)
            path = self.folder / f"{key}.{self._writer_id}{self._day}.jsonl"
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                if not file.tell():
                    lines = encoded(header(run_id, owner, self._source, self._captures[0])) + lines
                    has_new_run = True
                file.write(lines)
        if has_new_run or time.time() - self._pruned_at > _PRUNE_EVERY_S:
            self._pruned_at = time.time()
            self._prune()

    def _line(self, key: str, event: Event) -> bytes:
        count = self._counts[key] = self._counts.pop(key, 0) + 1
        if len(self._counts) > _MAX_KNOWN_RUNS:
            del self._counts[next(iter(self._counts))]
        own = {"type": event.type, "ts": event.ts, "call_id": event.call_id}
        line = own | {"parent_id": event.parent_id, "data": self._content.data_of(event)}
        cut = {"type": _TRUNCATED, "ts": event.ts, "data": {"after": self._max_events}}
        marker = encoded(cut) if count == self._max_events + 1 else b""
        return (
            marker + encoded(line)
            if count <= self._max_events or event.type in _ALWAYS_KEPT
            else marker
        )

    def _prune(self) -> None:
        files: dict[str, list[Path]] = defaultdict(list)
        for path in self.folder.iterdir():
            if named := SEGMENT.fullmatch(path.name):
                files[named[1]].append(path)
        if len(files) <= self._keep_runs and self._keep_s == math.inf:
            return
        with suppress(FileNotFoundError):  # another process is doing the same
            loose = [paths for key, paths in files.items() if not self._is_tagged(key)]
            dated = sorted((max(p.stat().st_mtime_ns for p in paths), paths) for paths in loose)
            for place, (_, paths) in enumerate(reversed(dated)):
                for path in paths:
                    if (
                        place >= self._keep_runs
                        or time.time() - path.stat().st_mtime > self._keep_s
                    ):
                        path.unlink()

    def _is_tagged(self, key: str) -> bool:
        return (self.folder / f"{key}.tags.json").exists()


@checks_types
def record(
    executor: Executor | None = None,
    *,
    folder: str | os.PathLike[str] = DEFAULT_FOLDER,
    capture_content: bool = False,
    keep_runs: int = 200,
    source: str = "",
    capture_confirm_content: bool = False,
    keep_days: float | None = None,
) -> Recorder:
    """Record an executor's runs for the viewer. Call `stop()` on the result to end that.

    Args:
        executor: The executor to record; by default, the default one.
        folder: The folder of runs.
        capture_content: Whether arguments, results and replies are kept too.
        keep_runs: Older runs are deleted, unless they have a tag.
        source: What made the runs, for the viewer.
        capture_confirm_content: With `capture_content`, also keep that of calls that needed
            approval.
        keep_days: After how many days a run's events are deleted, unless it has a tag.
    """
    runner = require_type("executor", runner_for(executor), Executor)
    recorder = Recorder(
        folder,
        capture_content=capture_content,
        capture_confirm_content=capture_confirm_content,
        keep_runs=keep_runs,
        keep_days=keep_days,
        registry=runner.registry,
        source=source,
    )
    runner.add_sink(recorder)
    recorder.hubs.append(runner.sink)
    return recorder
