"""Reading run files, which may still be growing."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_adapter.errors import ConfigError
from agent_adapter.files import write_private

from ._files import FORMAT, VERSION, Line, as_event, decoded, run_key
from ._summary import RunSummary

_MAX_TAGS, _MAX_TAG_CHARS = 20, 40
_TAGS = ".tags.json"


@dataclass(slots=True)
class _Segment:
    identity: int
    key: str = ""
    """Empty for a file that is no run file."""
    offset: int = 0
    size: int = 0
    is_torn: bool = False


class RunFolder:
    """A folder of runs, or one run file. Each `refresh` reads only what has been added.

    Args:
        target: The folder or the file.

    Attributes:
        problems: File name -> why it is not read.
    """

    def __init__(self, target: str | Path) -> None:
        self.target = Path(target).expanduser().absolute()
        self.problems: dict[str, str] = {}
        self._lock = threading.RLock()
        self._segments: dict[Path, _Segment] = {}
        self._runs: dict[str, RunSummary] = {}

    def refresh(self) -> list[RunSummary]:
        """Every run, the latest first."""
        with self._lock:
            found = {}
            for path in [self.target] if self.target.is_file() else self.target.glob("*.jsonl"):
                with suppress(OSError):
                    found[path] = path.stat()
            stale = {
                segment.key
                for path, segment in self._segments.items()
                if (now := found.get(path)) is None
                or now.st_ino != segment.identity
                or now.st_size < segment.size
            }
            self._segments = {p: s for p, s in self._segments.items() if s.key not in stale}
            self._runs = {key: run for key, run in self._runs.items() if key not in stale}
            self.problems = {} if "" in stale else self.problems
            for path, now in found.items():
                segment = self._segments.setdefault(path, _Segment(now.st_ino))
                if now.st_size > segment.size:
                    segment.size = now.st_size
                    self._read_on(path, segment)
            tagged = {path.name.removesuffix(_TAGS): path for path in self._home.glob(f"*{_TAGS}")}
            for key, run in self._runs.items():
                run.tags = _tags_in(tagged[key]) if key in tagged else ()
            return sorted(self._runs.values(), key=lambda run: run.updated, reverse=True)

    def find(self, name: str) -> RunSummary | None:
        """The run with this key, or else the latest with this id.

        Args:
            name: A run's key or its id.
        """
        runs = self.refresh()
        return self._runs.get(name) or next((run for run in runs if run.run_id == name), None)

    def events(self, key: str) -> list[Line]:
        """The events of a run, in the order of time, as of the last `refresh`.

        Args:
            key: The run's name in its folder.
        """
        with self._lock:
            parts = [(path, s.offset) for path, s in self._segments.items() if s.key == key]
        events: list[Line] = []
        for path, end in parts:
            with suppress(OSError), path.open("rb") as file:
                events += filter(
                    None, (as_event(decoded(line)) for line in file.read(end).split(b"\n"))
                )
        return sorted(events, key=lambda event: event["ts"]) if parts[1:] else events

    def tag(self, key: str, tags: Iterable[str]) -> None:
        """Replace a run's tags. A recorder never drops a run that has any.

        Args:
            key: The run's name in its folder.
            tags: The run's new tags.

        Raises:
            ConfigError: There is no such run, or the tags are too many or too long.
        """
        given = [tags] if isinstance(tags, str) else list(tags)
        are_short = all(isinstance(t, str) and 0 < len(t.strip()) <= _MAX_TAG_CHARS for t in given)
        if not are_short or len(given) > _MAX_TAGS:
            raise ConfigError(f"a run takes {_MAX_TAGS} tags of 1 to {_MAX_TAG_CHARS} characters")
        if (run := self.find(key)) is None:
            raise ConfigError(f"{self.target} has no run {key!r}")
        path, listed = self._home / f"{run.key}{_TAGS}", sorted({tag.strip() for tag in given})
        if listed:
            write_private(path, json.dumps({"v": VERSION, "tags": listed}).encode())
        else:
            path.unlink(missing_ok=True)

    def delete(self, key: str) -> None:
        """Delete a run's files and its tags, as of the last `refresh`.

        Args:
            key: The run's name in its folder.
        """
        with self._lock:
            paths = [path for path, segment in self._segments.items() if segment.key == key]
        for path in (*paths, self._home / f"{key}{_TAGS}"):
            path.unlink(missing_ok=True)

    @property
    def _home(self) -> Path:
        return self.target.parent if self.target.is_file() else self.target

    def _read_on(self, path: Path, segment: _Segment) -> None:
        for line in self._new_lines(path, segment):
            if not segment.key:
                segment.key = self._begin(path, decoded(line))
                if not segment.key:
                    return
            elif (event := as_event(decoded(line))) is not None:
                self._runs[segment.key].take(event, path.name)
            else:
                self._runs[segment.key].skipped += bool(line.strip())

    def _new_lines(self, path: Path, segment: _Segment) -> Iterator[bytes]:
        if path.name in self.problems:
            return
        was_torn, segment.is_torn = segment.is_torn, False
        try:
            with path.open("rb") as file:
                file.seek(segment.offset)
                for line in file:
                    if not line.endswith(b"\n") and decoded(line) is None:
                        segment.is_torn = True  # it is read again if its writer goes on
                        break
                    segment.offset += len(line)
                    yield line
        except OSError as error:
            self.problems[path.name] = f"it cannot be read: {error.strerror}"
        if segment.key:
            self._runs[segment.key].skipped += segment.is_torn - was_torn

    def _begin(self, path: Path, head: Line | None) -> str:
        if head is None or head.get("format") != FORMAT:
            self.problems[path.name] = "it is not a run file"
            return ""
        if head.get("v") != VERSION:
            self.problems[path.name] = "it has a newer format: upgrade Agent Adapter"
            return ""
        run_id, owner, source = (str(head.get(name, "")) for name in ("run_id", "owner", "source"))
        key = run_key(run_id, owner)
        run = self._runs.setdefault(key, RunSummary(key, run_id, owner, source))
        run.capture_content |= head.get("capture_content") is True
        return key


def _tags_in(path: Path) -> tuple[str, ...]:
    try:
        tags = (decoded(path.read_bytes()) or {}).get("tags")
    except OSError:
        return ()
    return tuple(map(str, tags)) if isinstance(tags, list) else ()
