"""What an agent needs of an interpreter."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class ScriptCall:
    """A script's call of one of its functions."""

    name: str
    """The function's name."""
    args: tuple[Any, ...] = ()
    """The values that were given by position."""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    """Those that were given by name."""


@dataclass(frozen=True, slots=True)
class ScriptReply:
    """The answer to a script's call."""

    value: Any = None
    """The JSON data that the call returns."""
    error: str | None = None
    """The message of the error that it raises instead."""


@dataclass(frozen=True, slots=True)
class ScriptEnd:
    """How a script ended."""

    value: Any = None
    """Its last value."""
    error: str | None = None
    """What stopped it, if anything."""
    printed: str = ""
    """What it printed."""


@dataclass(frozen=True, slots=True)
class ScriptPause:
    """A script that is stopped at a call. The agent signs `snapshot`, and resumes it once."""

    snapshot: bytes = field(repr=False)
    """The interpreter's state."""
    printed: str = ""
    """What the script has printed so far."""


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
        """Run a script, and have `handle` answer its calls one at a time.

        Args:
            code: The program's source.
            functions: The names of the functions that it may call.
            handle: Answers each call that the script makes.
        """

    async def resume(
        self, snapshot: bytes, reply: ScriptReply, handle: CallHandler, /
    ) -> ScriptEnd | ScriptPause:
        """Go on from a pause, perhaps in another process, with the reply to its call.

        Args:
            snapshot: That of the `ScriptPause`.
            reply: The answer to the call that it stopped at.
            handle: Answers each call that the script makes.
        """
