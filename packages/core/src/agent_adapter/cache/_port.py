"""The protocol of a cache, and using one so that its failures are only misses."""

from __future__ import annotations

import logging
from typing import Protocol, runtime_checkable

from agent_adapter._logs import log_failure
from agent_adapter.errors import ConfigError

from ._envelope import Envelope, decode

log = logging.getLogger("agent_adapter.cache")


@runtime_checkable
class CachePort(Protocol):
    """Bytes by key. It is used from any thread and event loop, and may forget at any time."""

    async def get(self, key: str, /) -> bytes | None:
        """The value, or None if there is none or it has expired.

        Args:
            key: The entry's key.
        """

    async def set(self, key: str, value: bytes, /, ttl: float | None = None) -> None:
        """Replace the value and its lifetime.

        Args:
            key: The entry's key.
            value: What to keep.
            ttl: For how many seconds to keep it; None is no limit.
        """

    async def delete(self, key: str, /) -> None:
        """Forget the value, if there is one.

        Args:
            key: The entry's key.
        """


def checked_port(port: CachePort) -> CachePort:
    """`port`, if it is a `CachePort`."""
    # Not isinstance(port, CachePort), which is too slow to do for every call.
    has_methods = hasattr(port, "get") and hasattr(port, "set") and hasattr(port, "delete")
    if isinstance(port, type) or not has_methods:
        raise ConfigError(
            "a cache is an object with async get, set and delete, such as MemoryCache(); "
            f"got {type(port).__name__}"
        )
    return port


async def read(port: CachePort, key: str, kind: str) -> Envelope | None:
    """The envelope under `key`; None for a miss or a failure.

    Args:
        port: Where the entries are kept.
        key: The entry's key.
        kind: The sort of thing that the entry must hold.
    """
    try:
        data = await port.get(key) if key else None
    except Exception as error:
        log_failure(log, f"cache {type(port).__name__}.get", error)
        return None
    return None if data is None else decode(data, kind)


async def write(port: CachePort, key: str, data: bytes, ttl: float | None) -> None:
    """Store `data`; a failure is only logged.

    Args:
        port: Where the entries are kept.
        key: The entry's key.
        data: What `encode` gave.
        ttl: For how many seconds to keep it; None is no limit.
    """
    try:
        await port.set(key, data, ttl)
    except Exception as error:
        log_failure(log, f"cache {type(port).__name__}.set", error)
