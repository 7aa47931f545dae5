"""What a step is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from agent_adapter import Message, ToolContext
from agent_adapter.cache import CachePort

from ._tokens import TokenMeter
from ._units import Protection, Unit


@dataclass(slots=True)
class StepContext:
    """What the steps of one compression share."""

    target_tokens: int
    """What the messages should fit in; the tool definitions are already taken off."""
    meter: TokenMeter
    """Counts tokens."""
    protection: Protection
    """Knows the messages that must stay."""
    ctx: ToolContext | None = None
    """The run and the caller."""
    summary_cost_usd: float = 0.0
    """A step that calls a model adds what it spent."""
    cache: CachePort | None = None
    """The policy's cache, for summaries."""
    earlier_steps: list[str] = field(default_factory=list, init=False, repr=False)
    """The names of the steps that have run."""

    def with_text(self, message: Message, text: str) -> Message:
        """A copy of `message` with another text, which is known to be an edit of it.

        Args:
            message: One of the conversation's messages.
            text: Its new text.
        """
        return self.protection.follow(message, message.model_copy(update={"content": text}))


@runtime_checkable
class CompressionStep(Protocol):
    """One way to make a conversation smaller."""

    @property
    def name(self) -> str:
        """What reports call it."""

    async def apply(self, messages: list[Message], context: StepContext, /) -> Sequence[Message]:
        """A smaller conversation; changes that break an invariant are left out afterwards.

        Args:
            messages: The conversation.
            context: The target, the token meter and what is protected.
        """


class BaseCompressionStep(ABC):
    """A step with a name and settings; a subclass sets `name` and writes `apply`."""

    name: str = "step"
    include_system_prompt: bool = False
    """Whether it may shorten system messages."""
    periodic: bool = False
    """Whether it runs even when the conversation is small enough."""

    @abstractmethod
    async def apply(self, messages: list[Message], context: StepContext, /) -> Sequence[Message]:
        """A smaller conversation; changes that break an invariant are left out afterwards.

        Args:
            messages: The conversation.
            context: The target, the token meter and what is protected.
        """

    def config(self) -> Mapping[str, Any]:
        """The step's public attributes that are numbers or text, for cache keys and logs."""
        return {
            name: value
            for name, value in vars(self).items()
            if not name.startswith("_") and isinstance(value, str | int | float)
        }

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.config().items())
        return f"{type(self).__name__}({settings})"


class Excess:
    """The tokens above the target, kept up to date without counting everything again."""

    def __init__(self, messages: Sequence[Message], context: StepContext) -> None:
        self._one = context.meter.count_one
        total = context.meter.count(messages)
        self._tokens: float = total - context.target_tokens
        # A counter may add tokens for the request itself, which removing a message never saves.
        self._per_request = (sum(map(self._one, messages)) - total) / max(1, len(messages) - 1)

    def __bool__(self) -> bool:
        return self._tokens > 0

    def remove(self, messages: Iterable[Message]) -> None:
        self._tokens -= sum(self._one(message) - self._per_request for message in messages)

    def replace(self, old: Message, new: Message) -> Message:
        """The smaller of the two."""
        saved = self._one(old) - self._one(new)
        self._tokens -= max(saved, 0)
        return new if saved > 0 else old


def joined(units: Iterable[Unit]) -> list[Message]:
    return [message for unit in units for message in unit.messages]
