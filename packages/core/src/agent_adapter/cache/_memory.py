"""A cache in this process's memory."""

from __future__ import annotations

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count
from agent_adapter.errors import ConfigError
from agent_adapter.runtime._fork import reset_after_fork


@checks_types
class MemoryCache:
    """A `CachePort` that drops the least recently used values beyond either of its caps.

    Args:
        max_entries: The most values to keep.
        clock: Tells when a value has expired.
        max_bytes: The most bytes to keep.
    """

    def __init__(
        self,
        *,
        max_entries: int = 10000,
        clock: Callable[[], float] = time.monotonic,
        max_bytes: int = 256 << 20,
    ) -> None:
        self._max_entries = require_count("max_entries", max_entries)
        self._max_bytes = require_count("max_bytes", max_bytes)
        self._clock = clock
        self._values: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._bytes = 0
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    async def get(self, key: str) -> bytes | None:
        now = self._clock()
        with self._lock:
            if key not in self._values:
                return None
            value, expires_at = self._values[key]
            if now >= expires_at:
                self._remove(key)
                return None
            self._values.move_to_end(key)
            return value

    async def set(self, key: str, value: bytes, ttl: float | None = None) -> None:
        """Replace the value and its lifetime.

        Args:
            key: The entry's key.
            value: What to keep.
            ttl: For how many seconds to keep it; None is no limit.

        Raises:
            ConfigError: The value is not bytes.
        """
        if not isinstance(value, bytes):
            raise ConfigError(f"a cache holds bytes, got {type(value).__name__}: encode it first")
        expires_at = math.inf if ttl is None else self._clock() + ttl
        with self._lock:
            self._remove(key)
            if len(value) > self._max_bytes or not (ttl is None or ttl > 0):
                return
            self._values[key] = value, expires_at
            self._bytes += len(value)
            while len(self._values) > self._max_entries or self._bytes > self._max_bytes:
                self._remove(next(iter(self._values)))

    async def delete(self, key: str) -> None:
        with self._lock:
            self._remove(key)

    async def keys_ending(self, suffix: str) -> list[str]:
        """The keys that end so, for erasing a caller.

        Args:
            suffix: What `owner_suffix` gave.
        """
        with self._lock:
            return [key for key in self._values if key.endswith(suffix)]

    def _remove(self, key: str) -> None:
        if (removed := self._values.pop(key, None)) is not None:
            self._bytes -= len(removed[0])
