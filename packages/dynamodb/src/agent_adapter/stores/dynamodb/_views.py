"""Approvals as a view on a DynamoDB state store."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_adapter.approval import StateApprovalStore
from agent_adapter.authoring import checks_types

from ._state import DynamoDBStateStore


@checks_types
class DynamoDBApprovalStore(StateApprovalStore):
    """An `ApprovalStore` on a `DynamoDBStateStore`, whose arguments it takes.

    A request expires `ttl_s` after its last change, unless its call started and has no outcome.
    None keeps every request.

    Args:
        client_factory: Makes an async DynamoDB client for each event loop.
        table: The table's name.
        ttl_s: For how many seconds a request is kept after its last change; None is for good.
    """

    def __init__(
        self, client_factory: Callable[[], Any], *, table: str, ttl_s: float | None = 604800.0
    ) -> None:
        self._dynamodb = DynamoDBStateStore(client_factory, table=table)
        super().__init__(self._dynamodb, ttl_s=ttl_s)

    async def create_table(self) -> None:
        """Create the table if it is missing, billed on demand, with TTL on `expires_at`.

        Raises:
            ConfigError: The table exists with other keys, or with its TTL on another attribute.
        """
        await self._dynamodb.create_table()

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._dynamodb.aclose()
