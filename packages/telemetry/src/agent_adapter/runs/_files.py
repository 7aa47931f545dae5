"""A run file: a header, and then an event on each line."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from agent_adapter.authoring import to_jsonable
from agent_adapter.cache import digest
from agent_adapter.files import write_private

DEFAULT_FOLDER = ".agent_adapter/runs"
FORMAT, VERSION = "aa-run", 1
SEGMENT = re.compile(r"([0-9a-f]{20})\.\w+\.jsonl")
RUN_FAILED = "custom.run.failed"
"""The event by which a host fails a run whose calls went well; it takes `message`."""
Line = dict[str, Any]


def run_key(run_id: str, owner: str = "") -> str:
    """What a run's files are named by, as an id can be any text, and two callers can share one.

    Args:
        run_id: The id of the run.
        owner: The caller, as `ToolContext.owner` names it.
    """
    return digest([owner, run_id])[:20]


def header(run_id: str, owner: str, source: str, capture_content: bool) -> Line:
    named = {"run_id": run_id, "owner": owner, "source": source}
    return {"format": FORMAT, "v": VERSION, **named, "capture_content": capture_content}


def encoded(line: Mapping[str, Any]) -> bytes:
    return json.dumps(to_jsonable(line), separators=(",", ":")).encode() + b"\n"


def imported_file(folder: Path, run_id: str) -> Path:
    """Where `write_run` puts a run.

    Args:
        folder: The folder of runs.
        run_id: The id of the run.
    """
    return folder / f"{run_key(run_id)}.import.jsonl"


def write_run(
    folder: Path,
    run_id: str,
    events: Iterable[Mapping[str, Any]],
    *,
    source: str = "",
    capture_content: bool = False,
) -> str:
    """Write a whole run from elsewhere, in place of an earlier import of it; returns its key.

    Each event has `type`, `ts`, `call_id`, `parent_id` and `data`.

    Args:
        folder: The folder of runs.
        run_id: The id of the run.
        events: The run's events, as JSON data.
        source: What made the runs, for the viewer.
        capture_content: Whether arguments, results and replies are kept too.
    """
    key, lines = run_key(run_id), (header(run_id, "", source, capture_content), *events)
    write_private(imported_file(folder, run_id), b"".join(map(encoded, lines)))
    return key


_decode = json.JSONDecoder(parse_constant=lambda name: None).decode


def decoded(data: bytes) -> Line | None:
    try:
        line = _decode(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None


def as_event(line: Line | None) -> Line | None:
    if line is None or not isinstance(line.get("type"), str) or number(line.get("ts")) is None:
        return None
    ids = (line.setdefault("call_id", ""), line.setdefault("parent_id", ""))
    is_whole = isinstance(line.setdefault("data", {}), dict) and all(type(i) is str for i in ids)
    return line if is_whole else None


def number(value: Any) -> float | None:
    is_number = type(value) in (int, float) and abs(value) < 1e18 and math.isfinite(value)
    return value if is_number else None
