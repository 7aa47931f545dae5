"""Laying a prompt out so that providers can cache its beginning."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from agent_adapter import Message
from agent_adapter.cache import digest


@dataclass(frozen=True, slots=True)
class PromptLayout:
    """A prompt split into what every request shares and what only this one says."""

    static: str
    """Instructions that never change. A date or a user's name in them defeats the cache."""
    dynamic: str = ""
    """This request's own text."""
    sections: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Heading -> more text that never changes, such as examples; rendered in this order."""

    @property
    def prefix(self) -> str:
        """The shared text: `static`, then each section that is not empty under its heading."""
        sections = [f"## {name}\n\n{text}" for name, text in self.sections.items() if text]
        return "\n\n".join(filter(None, [self.static, *sections]))

    @property
    def prefix_digest(self) -> str:
        """A short name of the prefix, for a provider's cache key."""
        return digest(self.prefix)

    def messages(self, history: Iterable[Message] = ()) -> tuple[Message, ...]:
        """The prefix as a system message with a cache breakpoint, `history`, then `dynamic`.

        Args:
            history: The conversation so far.
        """
        prefix = self.prefix
        first = [Message(role="system", content=prefix, cache_breakpoint=True)] if prefix else []
        last = [Message(role="user", content=self.dynamic)] if self.dynamic else []
        return (*first, *history, *last)
