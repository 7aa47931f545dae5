"""An agent's messages in its progress, which names those of the thread and does not copy them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from agent_adapter import Message

from ._job import Job
from ._notes import Notes
from ._thread import dumped, loaded


def progress_of(messages: Sequence[Message], turn: int, seen: Sequence[int]) -> dict[str, Any]:
    """`messages[turn:]` are this turn's. `seen` is a position, and the slice of history at it."""
    at, start, end = seen
    own = [*messages[:at], *messages[at + end - start :]]
    return {"messages": dumped(own), "turn": turn, "seen": list(seen)}


class Conversation:
    """The messages from which a job's loop goes on."""

    def __init__(self, job: Job, notes: Notes) -> None:
        self._progress, self._notes = job.progress, notes
        self._seen = at, start, end = job.progress.get("seen", (0, 0, 0))
        own = loaded(job.progress["messages"])
        self.messages = [*own[:at], *job.history[start:end], *own[at:]]
        self.steps_taken = 0
        """The replies that an earlier attempt added to the progress."""
        while notes.is_top and (note := notes.get(f"message {len(self.messages)}")):
            self.messages += loaded([note])
            self.steps_taken += self.messages[-1].role == "assistant"
        self._noted = len(self.messages)

    @property
    def turn(self) -> tuple[Message, ...]:
        return tuple(self.messages[self._progress["turn"] :])

    def note(self, messages: Sequence[Message]) -> None:
        """Put new calls and results in the journal, under the ids that the loop gave them."""
        if messages[-1].role == "tool" or messages[-1].tool_calls:
            for number, note in enumerate(dumped(messages[self._noted :]), self._noted):
                self._notes.set(f"message {number}", note)
            self._noted = len(messages)

    def keep(self, messages: Sequence[Message]) -> None:
        self.messages = list(messages)
        self._progress.update(progress_of(messages, self._progress["turn"], self._seen))
