"""Reading along with an SDK, for what it drops from a reply."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from typing import Any

from agent_adapter.authoring.models import closing_stream


def watch_body(response: Any, see: Callable[[bytes], None]) -> None:
    """Give `see` each piece of an httpx response's body, just before its reader gets it.

    Args:
        response: A response whose body has not been read.
        see: Gets each piece.
    """
    read = response.aiter_bytes

    async def watched(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        async with closing_stream(read(chunk_size)) as pieces:
            async for piece in pieces:
                see(piece)
                yield piece

    response.aiter_bytes = watched
