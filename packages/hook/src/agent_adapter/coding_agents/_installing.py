"""Putting the hook in an agent's settings for a project, and taking it out again."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

from agent_adapter.errors import ConfigError
from agent_adapter.files import read_text, write_private

from . import _jsonc
from ._agents import AGENTS, BLOCKS, GEMINI, Agent
from ._governing import checked_policy
from ._logs import FOLDER

_TIMEOUT_S = 600
# To look for them, pydantic reads the entry points of every installed distribution.
_NO_PLUGINS = "PYDANTIC_DISABLE_PLUGINS=__all__"
_OURS = re.compile(r"agent[-_]adapter(['\"]? hook|\.coding_agents) ")
_OTHER_SETTINGS = (".claude/settings.local.json", ".codex")


def install(
    agent: Agent, project: Path, policy: Path, state: str | None, inbox_only: bool
) -> Iterator[str]:
    """Do it, and tell of each step. An earlier hook of ours is replaced."""
    if os.name != "posix":
        raise ConfigError("the hook's command needs a POSIX shell: on Windows, install it in WSL")
    if state and urlsplit(state).password:
        raise ConfigError(
            "the state's URL has a password, which the settings would show: leave --state and "
            "AA_STATE out here, and set AA_STATE where the agent starts"
        )
    state = state if not state or "://" in state else str(Path(state).expanduser().absolute())
    file, policy = project / agent.settings, policy.expanduser().absolute()
    text = _without_ours(_read(file, agent))
    if not policy.exists():
        _write_starter(policy, project, state)
        yield f"Wrote a starter policy to {policy}. Read it, and change it to suit."
    checked_policy(policy)
    command = _command(agent, policy, state, inbox_only)
    for event in (agent.before, *agent.after):
        text = _with_group(text, event, {"matcher": "*", "hooks": [_entry(agent, event, command)]})
    _write(file, text)
    yield f"Added the hook to {file}. To take it out, add --undo."
    if inbox_only or not agent.can_ask:
        where = shlex.quote(state or str(policy.parent / FOLDER / "state.db"))
        yield f"Calls that need approval wait for you in: agent-adapter ui --state {where}"
    yield agent.next_step


def uninstall(agent: Agent, project: Path) -> Iterator[str]:
    file = project / agent.settings
    if (text := _without_ours(before := _read(file, agent))) == before:
        yield f"{file} has no hook of Agent Adapter."
        return
    if text.strip() == "{}" and not file.is_symlink():
        file.unlink()
    else:
        _write(file, text)
    yield f"Took the hook out of {file}. The policy and the logs are still there."


def _command(agent: Agent, policy: Path, state: str | None, inbox_only: bool) -> str:
    # With -P, no module of the project is taken for one of ours.
    words = [sys.executable, "-P", "-m", "agent_adapter.coding_agents", str(policy)]
    words += ["--agent", agent.name, "--timeout", str(_TIMEOUT_S)]
    words += ["--state", state] if state else []
    words += ["--confirm", "inbox"] * inbox_only
    # Gemini CLI fills in a $NAME even inside quotes. The exit blocks when this Python is gone.
    quoted = shlex.join(words).replace("$", "$''")
    return f"{_NO_PLUGINS} {quoted} || exit {BLOCKS}"


def _entry(agent: Agent, event: str, command: str) -> dict[str, Any]:
    entry = {"type": "command", "command": command}
    if agent is GEMINI:
        return {"name": "agent-adapter", **entry, "timeout": _TIMEOUT_S * 1000}
    strict = {"onFailure": "block"} if event == agent.before else {}
    return {**entry, "timeout": _TIMEOUT_S, **strict}


def _read(file: Path, agent: Agent) -> str:
    text = read_text(file) if file.exists() else ""
    bare = _jsonc.without_comments(text)
    if bare != text and agent is not GEMINI:
        raise ConfigError(
            f"{file} has comments, so {agent.title} would skip it and the hook: take them out"
        )
    if not bare.strip():
        return f"{text.strip()}\n{{}}\n".lstrip()
    try:
        settings = json.loads(bare)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid JSON, and was left as it is: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    events = (agent.before, *agent.after)
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(e, []), list) for e in events):
        raise ConfigError(f'{file} must be an object, whose "hooks" has a list for each event')
    if settings.get("disableAllHooks") or settings.get("hooksConfig", {}).get("enabled") is False:
        raise ConfigError(f"{file} switches all hooks off: take that setting out")
    return text


def _write(file: Path, text: str) -> None:
    """As UTF-8 with no byte order mark, which not every agent reads. The rest stays as it was."""
    file, mode = file.resolve(), file.stat().st_mode if file.exists() else 0o644
    if file.exists() and b"\r" in file.read_bytes():
        text = text.replace("\n", "\r\n")
    write_private(file, text.encode())
    file.chmod(mode)


def _hooks_in(text: str) -> Any:
    return json.loads(_jsonc.without_comments(text)).get("hooks")


def _with_group(text: str, event: str, group: dict[str, Any]) -> str:
    # Last, since Codex knows the hooks that its user trusts by their places.
    if (hooks := _hooks_in(text)) is None:
        return _jsonc.added(text, [], {event: [group]}, "hooks")
    if event not in hooks:
        return _jsonc.added(text, ["hooks"], [group], event)
    return _jsonc.added(text, ["hooks", event], group)


def _without_ours(text: str) -> str:
    while (place := next(_places_of_ours(_hooks_in(text) or {}), None)) is not None:
        text = _jsonc.removed(text, place)
    return text


def _places_of_ours(hooks: dict[str, Any]) -> Iterator[_jsonc.Place]:
    """Of each entry of ours, or of the most around it that holds nothing else."""
    for event, groups in hooks.items():
        for at, group in enumerate(groups if isinstance(groups, list) else ()):
            entries = group.get("hooks") or () if isinstance(group, dict) else ()
            for index, entry in enumerate(entries):
                if isinstance(entry, dict) and _OURS.search(str(entry.get("command"))):
                    place: _jsonc.Place = ["hooks", event, at, "hooks", index]
                    depths = ((5, entries), (3, groups), (2, hooks))
                    yield place[: next((n for n, around in depths if len(around) > 1), 1)]


def _write_starter(policy: Path, project: Path, state: str | None) -> None:
    if policy.suffix.lower() not in (".yaml", ".yml"):
        raise ConfigError(f"there is no {policy}, and the starter is YAML: name a .yaml file")
    settings = [agent.settings for agent in AGENTS.values() if agent.name != "codex"]
    own = [policy, policy.parent / FOLDER, *(project / s for s in (*settings, *_OTHER_SETTINGS))]
    own += [Path(state + end) for end in ("", "-wal", "-shm")] if state and state[0] == "/" else []
    home = policy.parent.resolve()
    text = Template(files(__package__).joinpath("starter.yaml").read_text("utf-8")).substitute(
        project=repr(os.path.relpath(project, home)),
        own=repr([os.path.relpath(path.parent.resolve() / path.name, home) for path in own]),
    )
    policy.parent.mkdir(parents=True, exist_ok=True)
    policy.write_text(text, "utf-8")
