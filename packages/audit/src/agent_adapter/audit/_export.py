"""Reading the events of a log that verifies."""

from __future__ import annotations

import csv
import heapq
import io
import json
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from typing import Any, Literal, TextIO

from agent_adapter.authoring import checks_types, printable
from agent_adapter.errors import ConfigError

from ._chain import EVENT
from ._errors import AuditLogInvalid
from ._folder import Head
from ._logs import FolderLog, SharedLog, Where, opened
from ._shared import has_outlived_the_rest
from ._signing import AuditRecord, parsed
from ._verify import verify

Moment = float | str | date | datetime | None
Format = Literal["jsonl", "csv"]
_OWN_COLUMNS = ("action", "run_id", "call_id", "source", "chain", "seq")
_DATA_COLUMNS = ("tool", "approval_id", "approved", "decided_by", "status", "caller")


def read_entries(path: Where, key: str | bytes | None = None) -> Iterator[dict[str, Any]]:
    """The event records of the log in a folder or a store, oldest first, one at a time.

    Args:
        path: The log's folder, or its store.
        key: The log's key; by default, the one in `AA_AUDIT_KEY`.

    Raises:
        AuditLogInvalid: The log does not verify; the whole of it is checked first.
    """
    if not (checked := verify(path, key)).ok:
        raise AuditLogInvalid(checked.summary())
    return _merged(path, key, checked.heads)


def _merged(
    path: Where, key: str | bytes | None, heads: Mapping[str, Head]
) -> Iterator[AuditRecord]:
    with opened(path, key) as log:
        chains = (_events(log, name, head) for name, head in heads.items())
        yield from heapq.merge(*chains, key=lambda record: record["ts"])


def _events(log: FolderLog | SharedLog, chain: str, head: Head) -> Iterator[AuditRecord]:
    """Up to the verified `head`, and checked again, since the log may have changed since."""
    mac = log.manifest().starts.get(chain, (0, 0, ""))[2] if isinstance(log, FolderLog) else ""
    for line in log.lines(chain):
        record = parsed(line) if log.key.signed(line) else None
        if record is not None and not mac and has_outlived_the_rest(record):
            mac = record["prev"]
        if record is None or (record.get("chain"), record.get("prev")) != (chain, mac):
            break
        if record["type"] == EVENT:
            yield record
        if (mac := record["mac"]) == head[1]:
            return
    raise AuditLogInvalid(f"chain {chain} of the audit log was changed while it was being read")


@checks_types
def export(
    path: Where,
    *,
    since: Moment = None,
    until: Moment = None,
    format: Format = "jsonl",
    key: str | bytes | None = None,
) -> str:
    """What `export_to` would write, as one text.

    Args:
        path: The log's folder, or its store.
        since: The earliest time to include.
        until: The time before which to stop.
        format: "jsonl" or "csv".
        key: The log's key; by default, the one in `AA_AUDIT_KEY`.
    """
    text = io.StringIO()
    export_to(text, path, since=since, until=until, format=format, key=key)
    return text.getvalue()


@checks_types
def export_to(
    out: TextIO,
    path: Where,
    *,
    since: Moment = None,
    until: Moment = None,
    format: Format = "jsonl",
    key: str | bytes | None = None,
) -> int:
    """Verify the log, write its events with `since <= ts < until` to `out`, and count them.

    A moment is a date, a datetime, ISO 8601 text or seconds since the epoch; with no zone, UTC.

    Args:
        out: Where the text goes.
        path: The log's folder, or its store.
        since: The earliest time to include.
        until: The time before which to stop.
        format: "jsonl" or "csv".
        key: The log's key; by default, the one in `AA_AUDIT_KEY`.

    Raises:
        ConfigError: The format is unknown.
    """
    if format not in ("jsonl", "csv"):
        raise ConfigError(f"format must be 'jsonl' or 'csv', got {format!r}")
    start, end = seconds_of("since", since, -math.inf), seconds_of("until", until, math.inf)
    records, table, count = read_entries(path, key), csv.writer(out, lineterminator="\n"), 0
    if format == "csv":
        table.writerow(["time", *_OWN_COLUMNS, *_DATA_COLUMNS, "data"])
    for record in (record for record in records if start <= record["ts"] < end):
        if format == "csv":
            table.writerow(map(_cell, _row(record)))
        else:
            out.write(json.dumps(record, separators=(",", ":")) + "\n")
        count += 1
    return count


def _row(record: AuditRecord) -> list[Any]:
    moment = datetime.fromtimestamp(record["ts"], UTC).isoformat(timespec="milliseconds")
    rest = dict(record["data"])
    own = [record[column] for column in _OWN_COLUMNS]
    return [moment, *own, *(rest.pop(column, "") for column in _DATA_COLUMNS), rest or ""]


def _cell(value: Any) -> str:
    text = printable(value if isinstance(value, str) else json.dumps(value))
    # A spreadsheet runs a cell that starts like a formula, and may split cells at `;`.
    parts = (f"'{part}" if _is_formula(part) else part for part in text.split(";"))
    return ";".join(parts)


def _is_formula(text: str) -> bool:
    return text.lstrip(' "').startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20"))


def seconds_of(name: str, moment: Moment, default: float) -> float:
    if moment is None:
        return default
    if isinstance(moment, int | float) and not isinstance(moment, bool) and not math.isnan(moment):
        return moment
    try:
        when = datetime.fromisoformat(moment.strip()) if isinstance(moment, str) else moment
    except ValueError:
        when = math.nan
    if not isinstance(when, date):
        raise ConfigError(f"{name} must be a time such as '2026-01-31T09:00', got {moment!r}")
    when = when if isinstance(when, datetime) else datetime.combine(when, time())
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
