"""What a scripted model says, in terms that fit every provider."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from agent_adapter import Usage
from agent_adapter.errors import ConfigError

R = TypeVar("R")


class ScriptError(AssertionError):
    """The code under test asked for more replies than the script has, or for fewer."""


@dataclass(frozen=True)
class Call:
    """A tool call in a scripted reply."""

    name: str
    """The tool's name."""
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    """Its arguments. Text is sent as it is, valid JSON or not."""
    id: str | None = None
    """Its id; by default, a unique one."""

    @property
    def text(self) -> str:
        """The arguments as a model writes them."""
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(dict(self.arguments))


@dataclass(frozen=True)
class WebSearch:
    """A search that the provider runs itself. It finds one page, which the whole text cites."""

    query: str
    """What the model searched for."""
    url: str
    """The page's address."""
    title: str = ""
    """The page's title."""


@dataclass(frozen=True)
class Reply:
    """One answer of a model."""

    text: str = ""
    """What it says."""
    calls: Sequence[Call] = ()
    """The tools that it calls."""
    _: KW_ONLY
    usage: Usage = field(default_factory=lambda: Usage(input_tokens=10, output_tokens=5))
    """The tokens that it reports."""
    finish: Literal["stop", "length", "content_filter"] = "stop"
    """Why it ends."""
    stop_reason: str = ""
    """The provider's own word, such as `pause_turn`, which a server sends in place of `finish`."""
    reasoning: str | None = None
    """Thinking, which the server signs; an empty string gives a signature and no text."""
    search: WebSearch | None = None
    """A search that the provider ran for it."""
    refusal: str = ""
    """Why the model refuses, if it does."""
    cut_after: int | None = None
    """Break off after this many stream events; a reply that is not streamed breaks off halfway."""
    cut_by: Literal["drop", "end", "error"] = "drop"
    """How a server's stream breaks off: a lost connection, a clean end or an error event."""


@dataclass(frozen=True)
class Failure:
    """An HTTP error."""

    status: int
    """Its status."""
    message: str = "scripted failure"
    """Its text."""
    _: KW_ONLY
    code: str = ""
    """The provider's own code, such as `context_length_exceeded`."""
    retry_after: float | None = None
    """The seconds in its `Retry-After` header."""


class Hang:
    """No answer until `release()`, and then the step `then`.

    Args:
        then: The step to answer with.

    Attributes:
        reached: Set once a request is waiting here.
    """

    def __init__(self, then: Any = "") -> None:
        self.then = then
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self) -> None:
        """Let the waiting request go on."""
        self.released.set()


def as_step(step: Any) -> Any:
    """`step`, with its short forms (text, a call, a list of calls) spelt out as a `Reply`."""
    if isinstance(step, str):
        return Reply(step)
    if isinstance(step, Call):
        return Reply(calls=[step])
    if isinstance(step, list | tuple) and all(isinstance(call, Call) for call in step):
        return Reply(calls=step)
    return step


class Script(Generic[R]):
    """Hands out steps to requests of type `R`, from any thread."""

    def __init__(self, steps: Sequence[Any] | Callable[[R], Any]) -> None:
        if not callable(steps) and (isinstance(steps, str) or not isinstance(steps, Sequence)):
            raise ConfigError(
                f"a script is a list of steps or a function of the request, "
                f"got {type(steps).__name__}"
            )
        self._function = steps if callable(steps) else None
        self._steps = [] if callable(steps) else list(steps)
        self._used = 0
        self._lock = threading.Lock()

    def take(self, request: R) -> Any:
        """The step that answers `request`."""
        if self._function is not None:
            return self._function(request)
        with self._lock:
            self._used = number = self._used + 1
        if number > len(self._steps):
            raise ScriptError(
                f"the script ran out: this is request {number}, and it has {len(self._steps)} steps"
            )
        step = self._steps[number - 1]
        return step(request) if callable(step) else step

    @property
    def unused(self) -> list[Any]:
        """The steps that no request has reached."""
        return self._steps[self._used :]

    def assert_finished(self) -> None:
        """Fail unless there was exactly one request for each step."""
        if self._used != len(self._steps):
            raise ScriptError(
                f"the script has {len(self._steps)} steps and got {self._used} requests; "
                f"unused: {self.unused!r}"
            )


def pieces(text: str) -> list[str]:
    """`text` cut up as a stream delivers it: 8 characters at a time, in at most 200 pieces."""
    size = max(8, -(-len(text) // 200))
    return [text[start : start + size] for start in range(0, len(text), size)]
