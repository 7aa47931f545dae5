"""What a memory keeps, and the protocol of one."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, Protocol, Self, runtime_checkable

from pydantic import Field, field_validator, model_validator

from agent_adapter.authoring import Record


class MemoryScope(Record):
    """Whose memory it is. As a filter, an empty session or agent means any of this user's."""

    user_id: str = ""
    """The user."""
    session_id: str = ""
    """The conversation."""
    agent_id: str = ""
    """The agent."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.user_id or self.session_id or self.agent_id):
            raise ValueError("a scope needs a user_id, a session_id or an agent_id")
        return self

    def covers(self, other: MemoryScope) -> bool:
        """Whether this filter finds a record of `other`; one with no user finds no user's.

        Args:
            other: A record's scope.
        """
        return (
            self.user_id == other.user_id
            and self.session_id in ("", other.session_id)
            and self.agent_id in ("", other.agent_id)
        )


class MemoryRecord(Record):
    """One remembered text; `add` fills in `id` and `created_at`. A time with no zone is UTC."""

    id: str = ""
    """Tells it from other records."""
    scope: MemoryScope
    """Whose it is."""
    text: str
    """What is remembered."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """JSON data of your own."""
    created_at: datetime | None = None
    """When it was added."""
    expires_at: datetime | None = None
    """When it is to be forgotten, if ever."""
    source: str = ""
    """Where it came from."""

    @field_validator("created_at", "expires_at")
    @classmethod
    def _with_a_zone(cls, moment: datetime | None) -> datetime | None:
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


class MemoryHit(Record):
    """A record that a search found; a higher score is better, on the back end's own scale."""

    record: MemoryRecord
    """What was found."""
    score: float = 0.0
    """How well it matches."""


@runtime_checkable
class MemoryPort(Protocol):
    """Keeps and finds texts; nothing reaches outside the scope that it is given."""

    async def add(self, record: MemoryRecord) -> MemoryRecord:
        """Keep `record`, and return it as it is kept.

        Args:
            record: What to remember.
        """

    async def search(self, query: str, scope: MemoryScope, k: int = 5) -> list[MemoryHit]:
        """Up to `k` records, the best first.

        Args:
            query: What to look for.
            scope: Whose memories.
            k: The most to return.
        """

    async def get(self, id: str, scope: MemoryScope) -> MemoryRecord | None:
        """The record with this id.

        Args:
            id: The record's id.
            scope: Whose memories.
        """

    async def delete(self, id: str | None = None, *, scope: MemoryScope) -> int:
        """Erase one record, or with no id all those of `scope`; returns how many.

        Args:
            id: The record's id.
            scope: Whose memories.
        """

    async def export(self, scope: MemoryScope) -> list[MemoryRecord]:
        """Every record, oldest first.

        Args:
            scope: Whose memories.
        """
