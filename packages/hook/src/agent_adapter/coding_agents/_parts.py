"""An agent's tool call as calls that a policy can judge: one for each file or address in it."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from agent_adapter import ToolSpec
from agent_adapter.errors import ConfigError

from ._events import ToolEvent
from ._tools import SUBJECTS, TOOLS, Tool, spec_of

# Codex trims the lines of a patch before it looks for these.
_PATCHED_FILE = re.compile(
    r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.MULTILINE
)
_JSON_TYPES = {str: "text", list: "a list", dict: "an object", bool: "true or false"}

Arguments = dict[str, Any]


class Parts(NamedTuple):
    spec: ToolSpec
    calls: list[list[Arguments]]
    """Each call's readings: a path can name one file and lead to another."""
    folder: str
    """Where a shell command starts."""


def parts_of(event: ToolEvent) -> Parts:
    given, tool = event.arguments, TOOLS.get(event.tool)
    spec = spec_of(event.tool, _mcp_name(event))
    if tool is None or tool.kind not in SUBJECTS:
        return Parts(spec, [[given]], event.cwd)
    _check_type(event, tool.source)
    subjects = _subjects(event, tool)
    if not subjects or not all(subject and isinstance(subject, str) for subject, _ in subjects):
        raise ConfigError(
            f"the call of {event.tool} has no {SUBJECTS[tool.kind]}: "
            f"give one in its argument {tool.source!r}"
        )
    if SUBJECTS[tool.kind] == "path":
        calls = [
            [given | own | {"path": path} for path in _readings(subject, event.cwd)]
            for subject, own in subjects
        ]
        return Parts(spec, calls, event.cwd)
    calls = [[given | {SUBJECTS[tool.kind]: subject}] for subject, _ in subjects]
    return Parts(spec, calls, str(Path(event.cwd, given.get("dir_path") or "")))


def _check_type(event: ToolEvent, name: str) -> None:
    value = event.arguments.get(name)
    wanted = list if event.tool == "read_many_files" else str
    if value is not None and not isinstance(value, wanted):
        raise ConfigError(
            f"the argument {name!r} of {event.tool} must be {_JSON_TYPES[wanted]}, "
            f"not {_JSON_TYPES.get(type(value), 'a number')}"
        )


def _mcp_name(event: ToolEvent) -> str | None:
    """The name that Claude Code and Codex give to an MCP tool of Gemini CLI."""
    if isinstance(context := event.fields.get("mcp_context"), dict):
        return f"mcp__{context.get('server_name')}__{context.get('tool_name')}"
    return None


def _subjects(event: ToolEvent, tool: Tool) -> list[tuple[Any, Arguments]]:
    """Each command, path or URL, with the arguments that are its alone."""
    given = event.arguments
    value = given.get(tool.source)
    if tool.glob is not None:
        return [(str(Path(value or "", given.get(tool.glob) or "")), {})]
    if event.tool == "apply_patch" and isinstance(value, str):
        heads = list(_PATCHED_FILE.finditer(value))
        ends = [*(head.start() for head in heads[1:]), None]
        return [
            (head[1].strip(), {"command": value[head.start() : end]})
            for head, end in zip(heads, ends, strict=False)
        ]
    if event.tool == "web_fetch":
        urls = [word for word in str(value).split() if "://" in word]
        return [(url, {}) for url in dict.fromkeys(filter(None, [given.get("url"), *urls]))]
    return [(one, {}) for one in (value if event.tool == "read_many_files" else [value]) or ()]


def _readings(path: str, cwd: str) -> list[str]:
    """The whole path, and each file that an agent may take it for."""
    spellings = (path, unquote(path.strip().removeprefix("@").removeprefix("file://")))
    wholes = [str(Path(cwd, os.path.expanduser(one))) for one in spellings]  # noqa: PTH111
    tidy = [os.path.normpath(whole) for whole in wholes]
    return list(dict.fromkeys([*tidy, *map(os.path.realpath, (*tidy, *wholes))]))
