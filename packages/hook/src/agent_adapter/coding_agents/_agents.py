"""Where each coding agent keeps its hooks, and how it takes an answer."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

BLOCKS = 2


class Agent(NamedTuple):
    name: str
    title: str
    settings: str
    before: str
    after: tuple[str, ...]
    can_ask: bool
    """Whether a hook can make it put a question to its user."""
    next_step: str


CLAUDE = Agent(
    "claude",
    "Claude Code",
    ".claude/settings.json",
    "PreToolUse",
    ("PostToolUse", "PostToolUseFailure"),
    can_ask=True,
    next_step="Start Claude Code again in this folder. /hooks lists the hook.",
)
CODEX = Agent(
    "codex",
    "Codex",
    ".codex/hooks.json",
    "PreToolUse",
    ("PostToolUse",),
    can_ask=False,  # it takes "ask" for a failed hook, and runs the tool
    next_step="NOT ACTIVE YET: Codex skips a hook until you trust it. Start Codex in this folder, "
    "trust the folder, and accept both entries under /hooks.",
)
GEMINI = Agent(
    "gemini",
    "Gemini CLI",
    ".gemini/settings.json",
    "BeforeTool",
    ("AfterTool",),
    can_ask=True,
    next_step="Start Gemini CLI again in this folder, and trust the folder, or it skips the hook.",
)
AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, GEMINI)}


class Answer(NamedTuple):
    """By default no decision, since an "allow" would skip the agent's own permission prompt."""

    out: str = ""
    err: str = ""
    code: int = 0


def failure(reason: str) -> Answer:
    return Answer(err=f"Blocked, because the Agent Adapter hook failed: {reason}", code=BLOCKS)


def denial(agent: Agent, reason: str) -> Answer:
    if agent is CODEX:  # it runs hooks in a login shell, whose greeting would spoil any JSON
        return Answer(err=reason, code=BLOCKS)
    return _decision(agent, "deny", reason)


def question(agent: Agent, reason: str) -> Answer:
    return _decision(agent, "ask", reason)


def replacement(agent: Agent, result: Any, text: str) -> Answer:
    """Have the model get `result` in place of the tool's own, or `text` where only text will do."""
    if agent is not CLAUDE:
        return denial(agent, text)
    return _for_claude(hookEventName="PostToolUse", updatedToolOutput=result)


def _decision(agent: Agent, decision: str, reason: str) -> Answer:
    if agent is GEMINI:
        return Answer(json.dumps({"decision": decision, "reason": reason, "systemMessage": reason}))
    return _for_claude(
        hookEventName=agent.before, permissionDecision=decision, permissionDecisionReason=reason
    )


def _for_claude(**fields: Any) -> Answer:
    return Answer(json.dumps({"hookSpecificOutput": fields}))
