"""Where ledger entries go for good, and reading them back."""

from __future__ import annotations

import inspect
import json
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO, Protocol, runtime_checkable

from pydantic import ValidationError

from agent_adapter.authoring import checks_types
from agent_adapter.cost import LedgerEntry
from agent_adapter.errors import ConfigError

_log = logging.getLogger("agent_adapter.cost")
_FORMAT = 1
_LINE_START = b'{"v":'


@runtime_checkable
class LedgerSink(Protocol):
    """Gets every recorded entry, from any thread. If it raises, the ledger logs and goes on."""

    def write(self, entry: LedgerEntry, /) -> None:
        """Take an entry that the ledger has recorded.

        Args:
            entry: One billable call, with its cost.
        """


def checked_sinks(sinks: Iterable[LedgerSink]) -> tuple[LedgerSink, ...]:
    """`sinks` as a tuple, if each is a `LedgerSink`."""
    if not isinstance(sinks, Iterable):
        raise ConfigError("sinks must be a list: write sinks=[sink]")
    given = tuple(sinks)
    for sink in given:
        is_sink = isinstance(sink, LedgerSink) and not isinstance(sink, type)
        if not is_sink or inspect.iscoroutinefunction(sink.write):
            raise ConfigError(
                f"a ledger sink is an object with a sync write(entry), got {type(sink).__name__}; "
                "wrap a function in CallbackSink and a path in JsonlSink"
            )
    return given


class MemorySink:
    """Keeps everything written to it in `entries`, without a cap: it is for tests."""

    def __init__(self) -> None:
        self.entries: list[LedgerEntry] = []

    def write(self, entry: LedgerEntry) -> None:
        self.entries.append(entry)


class CallbackSink:
    """Calls `fn(entry)` for each entry, in the thread that recorded it.

    Args:
        fn: A sync function of the entry.

    Raises:
        ConfigError: It is not one.
    """

    def __init__(self, fn: Callable[[LedgerEntry], None]) -> None:
        if not callable(fn) or inspect.iscoroutinefunction(fn):
            raise ConfigError("CallbackSink takes a sync function; queue slow or async work")
        self._fn = fn

    def write(self, entry: LedgerEntry) -> None:
        self._fn(entry)


@checks_types
class JsonlSink:
    """Appends a JSON line per entry to a private file, which several processes may share.

    Args:
        path: The file.

    Raises:
        ConfigError: The file cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._open() as file:
                file.seek(0)
                _decode(file.readline(), f"{self.path}, line 1")
        except OSError as error:
            raise ConfigError(f"cannot write a ledger to {self.path}: {error.strerror}") from error

    def write(self, entry: LedgerEntry) -> None:
        data = {"v": _FORMAT, **entry.model_dump()}
        line = json.dumps(data, separators=(",", ":")).encode() + b"\n"
        with self._open() as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":  # a writer died in mid-line
                    line = b"\n" + line
            file.write(line)

    def _open(self) -> BinaryIO:
        return open(self.path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))


@checks_types
def read_jsonl(path: str | os.PathLike[str]) -> list[LedgerEntry]:
    """The entries in a `JsonlSink` file; of lines with the same identity, the last counts.

    Args:
        path: The file.

    Raises:
        ConfigError: The file cannot be read.
    """
    entries: dict[Any, LedgerEntry] = {}
    try:
        with Path(path).expanduser().open("rb") as file:
            for number, line in enumerate(file, 1):
                where = f"{os.fspath(path)}, line {number}"
                if (entry := _decode(line, where)) is not None:
                    entries[entry.owner, entry.run_id, entry.entry_id or entry.call_id] = entry
    except OSError as error:
        raise ConfigError(f"cannot read the ledger {os.fspath(path)}: {error.strerror}") from error
    return list(entries.values())


def _decode(line: bytes, where: str) -> LedgerEntry | None:
    """The entry on a line; None for a blank or torn one."""
    line = line.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r\n\0")
    if not line:
        return None
    try:
        data = json.loads(line)
    except ValueError:
        if _LINE_START.startswith(line[: len(_LINE_START)]):
            _log.warning("%s was cut short by a failed write, and is skipped", where)
            return None
        data = None
    if not isinstance(data, dict) or "v" not in data:
        raise ConfigError(f"{where} is not a ledger entry: use a file that JsonlSink wrote")
    if (version := data.pop("v")) != _FORMAT:
        raise ConfigError(
            f"{where} is in format {version!r}, and this release reads format {_FORMAT}: "
            "upgrade Agent Adapter. The file was left as it is"
        )
    try:
        return LedgerEntry.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ConfigError(f"{where} has a bad {fault['loc'][0]!r}: {fault['msg']}") from None
