"""Instructions, inputs and history as a model gets them."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from agent_adapter import Message, ToolContext
from agent_adapter.authoring import suggestion, to_jsonable, to_text
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import DEFAULT_REDACT, redact
from agent_adapter.runtime import call_off_loop

Instructions = str | Callable[[ToolContext], str | Awaitable[str]]
_PLACEHOLDER = re.compile(r"\{state\.([\w.-]+)(\?)?\}")


def shown(value: Any, hidden: Sequence[str]) -> str:
    """`value` as text, with secret-named fields and those in `hidden` masked."""
    return value if isinstance(value, str) else to_text(_masked(value, hidden))


def _masked(value: Any, hidden: Sequence[str]) -> Any:
    return redact(to_jsonable(value), (*DEFAULT_REDACT, *hidden))


async def rendered(
    instructions: Instructions, ctx: ToolContext, hidden: Sequence[str], agent: str
) -> str:
    if callable(instructions):
        text = await call_off_loop(instructions, ctx)
        if not isinstance(text, str):
            got = type(text).__name__
            raise ConfigError(f"the instructions of agent {agent!r} must return text, got {got}")
        return text

    def fill(found: re.Match[str]) -> str:
        value = _masked(dict(ctx.state), hidden)
        for key in found[1].split("."):
            known = list(value) if isinstance(value, Mapping) else []
            if key not in known:
                if found[2]:
                    return ""
                raise ConfigError(
                    f"the instructions of agent {agent!r} use {found[0]}, and the state has no "
                    f"{key!r}{suggestion(key, known)}; pass state=, or write {{state.{found[1]}?}}"
                )
            value = value[key]
        return to_text(value)

    return _PLACEHOLDER.sub(fill, instructions)


def start_of_recent(history: Sequence[Message], turns: bool | int) -> int:
    """Where the last `turns` turns begin, so that no call is parted from its result."""
    if turns is True or not turns:
        return 0 if turns else len(history)
    for index in range(len(history) - 1, 0, -1):
        turns -= history[index].role == "user" and history[index - 1].role != "user"
        if not turns:
            return index
    return 0
