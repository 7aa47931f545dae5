"""The one atomic step from which a server builds its leases."""

from __future__ import annotations

from typing import Protocol


class SlotStore(Protocol):
    """Text by key, which expires, and changes only for a writer who knows what it is."""

    async def swap(
        self, key: str, expected: str | None, value: str | None, /, *, ttl: float
    ) -> str | None:
        """Atomically replace `expected` with `value` for `ttl` seconds; None is an empty slot.

        Returns what the slot holds afterwards, so repeating a swap changes nothing.
        """
