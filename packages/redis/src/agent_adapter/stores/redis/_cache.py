"""A cache on Redis."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from typing import Any

from redis.client import NEVER_DECODE
from redis.exceptions import RedisClusterException, RedisError

from agent_adapter.authoring import checks_types, log_failure, require_amount, require_count
from agent_adapter.errors import ConfigError

from ._client import clients

_log = logging.getLogger("agent_adapter.cache")


@checks_types
class RedisCache:
    """A `CachePort` that workers share. A failure of Redis is logged, and is a miss.

    Args:
        url: The server's address.
        client_factory: Makes a `redis.asyncio` client for each event loop, in place of a `url`.
        prefix: Starts each key.
        socket_timeout: With a `url`, the seconds to wait for the server.
        retries: With a `url`, how many more attempts a command gets.

    Raises:
        ConfigError: Not exactly one of `url` and `client_factory` is given.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        client_factory: Callable[[], Any] | None = None,
        prefix: str = "",
        socket_timeout: float = 5.0,
        retries: int = 3,
    ) -> None:
        source = client_factory if url is None else url
        if source is None or (url is not None and client_factory is not None):
            raise ConfigError("RedisCache takes either a url or a client_factory")
        self._prefix = prefix
        self._clients = clients(
            source,
            timeout=require_amount("socket_timeout", socket_timeout),
            retries=require_count("retries", retries, minimum=0),
        )

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._send("GET", key)
        return value

    async def set(self, key: str, value: bytes, ttl: float | None = None) -> None:
        """Replace the value and its lifetime.

        Raises:
            ConfigError: The value is not bytes.
        """
        if not isinstance(value, bytes):
            raise ConfigError(f"a cache holds bytes, got {type(value).__name__}: encode it first")
        if ttl is None or ttl == math.inf:
            await self._send("SET", key, value)
        elif ttl > 0:
            await self._send("SET", key, value, "PX", math.ceil(ttl * 1000))
        else:
            await self.delete(key)

    async def delete(self, key: str) -> None:
        await self._send("DEL", key)

    async def keys_ending(self, suffix: str) -> list[str]:
        """The keys that end so, for erasing a caller. Here a failure of Redis is raised.

        Args:
            suffix: What `owner_suffix` gave.
        """
        prefix, ending = (
            re.sub(r"[*?\[\]\\]", r"\\\g<0>", text) for text in (self._prefix, suffix)
        )
        keys = self._clients.get().scan_iter(match=f"{prefix}*{ending}", count=1000)
        names = {key if isinstance(key, str) else key.decode() async for key in keys}
        return [name.removeprefix(self._prefix) for name in names]

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._clients.aclose()

    async def _send(self, command: str, key: str, *arguments: object) -> Any:
        as_bytes = {NEVER_DECODE: True}  # even from a client with decode_responses
        try:
            send = self._clients.get().execute_command
            return await send(command, self._prefix + key, *arguments, **as_bytes)
        except (RedisError, RedisClusterException, OSError) as error:
            log_failure(_log, f"the Redis cache's {command}", error)
            return None
