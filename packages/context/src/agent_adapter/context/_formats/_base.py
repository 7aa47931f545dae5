"""The base class of formats."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from agent_adapter import Message

from .._approvals import has_approval_marker

N = TypeVar("N")


class MessageFormat(ABC, Generic[N]):
    """The translation between a library's messages, of type `N`, and `Message`.

    Write the four abstract methods, and register the class in the `agent_adapter.formats` entry
    points. No method may change the message that it is given.
    """

    @abstractmethod
    def recognises(self, native: object, /) -> bool:
        """Whether `native` is a message of this format.

        Args:
            native: A message in this format.
        """

    @abstractmethod
    def read(self, native: N, /) -> Sequence[Message]:
        """What `native` says: one message, or several, such as one for each tool result.

        Missing call ids, results' names and the executor's error kinds are filled in for you.
        With no message at all, `native` stays or goes with the one before it.

        Args:
            native: A message in this format.
        """

    @abstractmethod
    def write(self, message: Message, /) -> Sequence[N]:
        """New native messages that say what `message` does; usually one.

        Args:
            message: One message of the conversation.
        """

    @abstractmethod
    def with_text(self, native: N, index: int, text: str, /) -> N:
        """A copy of `native` in which `read(native)[index]` says `text`, and the rest is kept.

        Args:
            native: A message in this format.
            index: Which of the messages that `read` gave.
            text: Its new text.
        """

    def write_results(self, results: Sequence[Message], /) -> Sequence[N]:
        """The results of one turn's calls; override it if they share one native message.

        Args:
            results: The tool messages, in order.
        """
        return [native for result in results for native in self.write(result)]

    def without_thinking(self, native: N, /) -> N | None:
        """A copy without Anthropic's thinking blocks; it is asked for after an earlier edit.

        Return `native` itself if it has none, and None if it has nothing else.

        Args:
            native: A message in this format.
        """
        return native

    def continues(self, previous: N, native: N, /) -> bool:
        """Whether both are pieces of one reply of the model, which must stay together.

        Args:
            previous: The message before it.
            native: A message in this format.
        """
        return False

    def is_pinned(self, native: N, /) -> bool:
        """Whether compression must keep `native`; by default, if it holds an approval item.

        Args:
            native: A message in this format.
        """
        return has_approval_marker(native)
