"""What an agent needs of an interpreter."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class ScriptCall:
    """A script's call of one of its functions."""

    name: str
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ScriptReply:
    """The JSON that a call returns, or the message of the error that it raises."""

    value: Any = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class ScriptEnd:
    """A script's value, or the error that stopped it."""

    value: Any = None
    error: str | None = None
    printed: str = ""


@dataclass(frozen=True, slots=True)
class ScriptPause:
    """A script that is stopped at a call. The agent signs `snapshot`, and resumes it once."""

    snapshot: bytes = field(repr=False)
    printed: str = ""


CallHandler = Callable[[ScriptCall], Awaitable[ScriptReply | None]]
"""Answers a call; None means that the script must pause there."""


class CodeRuntime(Protocol):
    """An interpreter whose scripts reach nothing but the functions that they are given."""

    @property
    def instructions(self) -> str:
        """Tells the model the language, and how a script gives its value."""

    async def start(
        self, code: str, functions: Collection[str], handle: CallHandler, /
    ) -> ScriptEnd | ScriptPause:
        """Run a script, and have `handle` answer its calls one at a time."""

    async def resume(
        self, snapshot: bytes, reply: ScriptReply, handle: CallHandler, /
    ) -> ScriptEnd | ScriptPause:
        """Go on from a pause, perhaps in another process, with the reply to its call."""
