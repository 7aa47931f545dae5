"""What an agent sends its hook before and after a tool call."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from agent_adapter.errors import ConfigError
from agent_adapter.files import MAX_DOCUMENT_BYTES

from ._agents import AGENTS, CLAUDE, CODEX, GEMINI, Agent

_EXIT_CODE = re.compile(r"^Exit Code: [1-9]", re.MULTILINE)


class ToolEvent(NamedTuple):
    agent: Agent
    is_before: bool
    session: str
    tool: str
    arguments: dict[str, Any]
    cwd: str
    fields: dict[str, Any]

    @property
    def can_ask(self) -> bool:
        """Never for an event that looks like Codex's, whatever `--agent` says."""
        return self.agent.can_ask and "turn_id" not in self.fields

    @property
    def result(self) -> Any:
        response = self.fields.get("tool_response")
        is_wrapped = self.agent is GEMINI and isinstance(response, dict)
        return response.get("llmContent") if is_wrapped else response  # type: ignore[union-attr]

    @property
    def has_failed(self) -> bool:
        """As far as the agent tells: Codex does not give a command's exit code."""
        response = self.fields.get("tool_response")
        if self.agent is GEMINI and isinstance(response, dict):
            is_bad_exit = self.tool == "run_shell_command" and _EXIT_CODE.search(str(self.result))
            return bool(response.get("error") or is_bad_exit)
        return bool(self.fields["hook_event_name"] == "PostToolUseFailure")


def read_event(stream: BinaryIO, named: str | None) -> ToolEvent | None:
    """The event of the agent `named`, or of the one that it shows; None if it is about no call."""
    if len(data := stream.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
        raise ConfigError(f"the event is larger than the limit of {MAX_DOCUMENT_BYTES} bytes")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"the event on standard input is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ConfigError("the event on standard input is not a JSON object")
    name = _text(fields, "hook_event_name")
    is_geminis = name in (GEMINI.before, *GEMINI.after)
    shown = GEMINI if is_geminis else CODEX if "turn_id" in fields else CLAUDE
    agent = AGENTS[named] if named else shown
    if name not in (known := (agent.before, *agent.after)):
        # To block an event such as Stop would keep the agent going for ever.
        if name == "PermissionRequest" or not (is_geminis or "tool_name" in fields):
            return None
        raise ConfigError(f"{name!r} is not among the events of {agent.title}: {', '.join(known)}")
    if not isinstance(arguments := fields.get("tool_input"), dict | str):
        raise ConfigError("the event has no tool_input")
    return ToolEvent(
        agent,
        name == agent.before,
        _text(fields, "session_id"),
        _text(fields, "tool_name"),
        arguments if isinstance(arguments, dict) else {"input": arguments},
        str(Path(fields.get("cwd") or "").absolute()),
        fields,
    )


def _text(fields: dict[str, Any], name: str) -> str:
    if not (value := fields.get(name)) or not isinstance(value, str):
        raise ConfigError(f"the event has no {name}")
    return value
