"""The lock file: each remote tool's definition, as a person accepted it."""

from __future__ import annotations

import difflib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from agent_adapter.documents import read_stored
from agent_adapter.files import write_private

VERSION = 1
Definition = dict[str, Any]
Locked = dict[str, dict[str, Definition]]
"""Source -> the tool's name there -> its definition."""


def read_lock(path: Path) -> Locked:
    if not path.exists():
        return {}
    return read_stored(
        path,
        lambda stored: TypeAdapter(Locked).validate_python(stored["sources"]),
        version=("version", VERSION),
        fix="restore it, or delete it and run `agent-adapter gateway lock`",
    )


def write_lock(path: Path, sources: Locked) -> None:
    text = json.dumps({"version": VERSION, "sources": sources}, indent=2, sort_keys=True)
    write_private(path, f"{text}\n".encode())


def is_same(old: Definition | None, new: Definition | None) -> bool:
    # As text, since Python holds true and 1 equal.
    return json.dumps(old, sort_keys=True) == json.dumps(new, sort_keys=True)


@dataclass(frozen=True)
class Change:
    tool: str
    change: str
    diff: str


def changes(old: Mapping[str, Definition], new: Mapping[str, Definition]) -> list[Change]:
    found = []
    for name in sorted(old.keys() | new.keys()):
        if not is_same(before := old.get(name), after := new.get(name)):
            kind = "new" if before is None else "removed" if after is None else "changed"
            lines = list(difflib.unified_diff(_lines(before), _lines(after), lineterm=""))
            found.append(Change(name, kind, "\n".join(lines[3:])))
    return found


def _lines(definition: Definition | None) -> list[str]:
    if definition is None:
        return []
    return json.dumps(definition, indent=2, sort_keys=True, ensure_ascii=False).split("\n")
