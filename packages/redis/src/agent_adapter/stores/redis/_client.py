"""A client for each event loop, and the scripts that stores run through it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Sequence
from hashlib import sha1
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialWithJitterBackoff
from redis.exceptions import (
    MovedError,
    NoScriptError,
    ReadOnlyError,
    RedisClusterException,
    ResponseError,
)

from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopLocal
from agent_adapter.stores.base import STATE_FORMAT, accepts_data_loss, other_format

ClientSource = Callable[[], Any] | str
UPGRADED = "2 (was 1)"
"""The format key of a prefix that a release of format 1 has used, and may use no longer."""
HASH_TAG = "{aa}:"
"""It keeps the keys after it in one slot of a cluster, as a script needs."""
_TAGGED = re.compile(r"[^{]*\{[^}]+\}")
_OTHER_FORMAT = "AA_FORMAT "
_PRELUDE = f"""
local prefix = string.sub(KEYS[1], 1, -1 - #'format')
local format = redis.call('GET', KEYS[1])
if not format then
  redis.call('SET', KEYS[1], formats[1])
elseif format ~= formats[1] and format ~= formats[2] and format ~= formats[3] then
  return redis.error_reply('{_OTHER_FORMAT}' .. format)
end
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

-- Lua's own conversion keeps only 14 digits.
local function exact(number) return string.format('%.17g', number) end
"""


class _WaitingCluster(RedisCluster):
    """It makes a burst of calls wait for a connection, where the library's client fails them."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Half are left for the client's own commands.
        self._turns = asyncio.Semaphore(max(self.connection_kwargs["max_connections"] // 2, 1))

    async def execute_command(self, *arguments: Any, **options: Any) -> Any:
        async with self._turns:
            return await super().execute_command(*arguments, **options)


def clients(source: ClientSource, *, timeout: float = 5.0, retries: int = 3) -> LoopLocal[Any]:
    """One client per event loop, from a URL or a factory."""
    if isinstance(source, str):
        return LoopLocal(_factory_for(accepts_data_loss(source)[0], timeout, retries), close=_close)
    if not callable(source):
        raise ConfigError(
            "a Redis store takes a URL, or a function that makes a client for each event loop: "
            f"lambda: redis.asyncio.Redis(...); got {type(source).__name__}"
        )

    def make() -> Any:
        if not hasattr(client := source(), "aclose"):
            raise ConfigError("client_factory must return a client of redis.asyncio")
        return client

    return LoopLocal(make, close=_close)


def _factory_for(url: str, timeout: float, retries: int) -> Callable[[], Any]:
    base, _, query = url.partition("?")
    given = parse_qsl(query)
    is_cluster = any(name == "cluster" and value.lower() in ("true", "1") for name, value in given)
    if is_cluster:
        url = f"{base}?{urlencode([pair for pair in given if pair[0] != 'cluster'])}"

    def make(kind: Any) -> Any:
        retry = Retry(ExponentialWithJitterBackoff(base=0.02, cap=0.5), retries)
        # After a failover, only a new connection finds the new primary behind the same name.
        retry.update_supported_errors([ReadOnlyError])
        return kind.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=retry
        )

    try:
        # These check the options, and do not connect.
        make(_WaitingCluster) if is_cluster else make(BlockingConnectionPool).make_connection()
        parts = urlsplit(url)
        # The client would ignore any other path, and use database 0.
        is_valid = parts.scheme == "unix" or bool(re.fullmatch(r"/?\d*", parts.path))
    except (ValueError, TypeError, RedisClusterException):
        is_valid = False  # not chained: its text can quote a part of the password
    if not is_valid:
        raise ConfigError(
            "a Redis URL is redis[s]://[user:password@]host[:port][/database number][?client "
            "options], with special characters percent-encoded"
        )
    # The blocking pool makes a burst of calls wait, where the default one fails them.
    return lambda: (
        make(_WaitingCluster) if is_cluster else Redis.from_pool(make(BlockingConnectionPool))
    )


def in_a_cluster() -> ConfigError:
    return ConfigError(
        "this Redis is a node of a cluster: add ?cluster=true to its URL, or pass a function that "
        "makes a redis.asyncio.RedisCluster"
    )


async def _close(client: Any) -> None:
    await client.aclose()


class Script:
    """Lua that runs as one atomic step, once the format under the prefix is known to be ours.

    Events and ledgers are the same in both formats, and may share a prefix with moved records.
    """

    def __init__(self, *parts: str, formats: Sequence[str] = ("1", "2", UPGRADED)) -> None:
        known = ", ".join(map(repr, formats))
        self.text = "".join((f"local formats = {{{known}}}", _PRELUDE, *parts))
        self.digest = sha1(self.text.encode(), usedforsecurity=False).hexdigest()


class ScriptedStore:
    """The keys under one prefix. Each script must be safe to run twice: clients resend.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each event
            loop.
        prefix: Starts each key.
    """

    def __init__(self, client_factory: ClientSource, prefix: str) -> None:
        self._clients = clients(client_factory)
        self._prefix = prefix

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._clients.aclose()

    async def _run(self, script: Script, *arguments: str | float) -> Any:
        client = self._clients.get()
        needs_tag = isinstance(client, RedisCluster) and not _TAGGED.match(self._prefix)
        format_key = f"{self._prefix}{HASH_TAG * needs_tag}format"
        try:
            try:
                return as_text(await client.evalsha(script.digest, 1, format_key, *arguments))
            except NoScriptError:
                return as_text(await client.eval(script.text, 1, format_key, *arguments))
        except MovedError as error:
            raise in_a_cluster() from error
        except ResponseError as error:
            if not str(error).startswith(_OTHER_FORMAT):
                raise
            found = str(error).removeprefix(_OTHER_FORMAT)
            raise other_format(
                f"the Redis data under {self._prefix!r}", found, STATE_FORMAT
            ) from None


def as_text(reply: Any) -> Any:
    if isinstance(reply, dict):
        return {as_text(name): as_text(value) for name, value in reply.items()}
    if isinstance(reply, list):
        return [as_text(part) for part in reply]
    # Damaged bytes go on to fail their checksum or seal.
    return reply.decode(errors="replace") if isinstance(reply, bytes) else reply
