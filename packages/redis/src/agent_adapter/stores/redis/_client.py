"""A client for each event loop, and the scripts that stores run through it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from hashlib import sha1
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import ExponentialWithJitterBackoff
from redis.exceptions import NoScriptError, ResponseError

from agent_adapter.errors import ConfigError
from agent_adapter.runtime import LoopLocal
from agent_adapter.stores.base import other_format

ClientSource = Callable[[], Any] | str
FORMAT = 1
_OTHER_FORMAT = "AA_FORMAT "
_PRELUDE = f"""
local prefix = string.sub(KEYS[1], 1, -1 - #'format')
local format = redis.call('GET', KEYS[1])
if not format then
  redis.call('SET', KEYS[1], {FORMAT})
elseif format ~= '{FORMAT}' then
  return redis.error_reply('{_OTHER_FORMAT}' .. format)
end
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

-- Lua's own conversion keeps only 14 digits.
local function exact(number) return string.format('%.17g', number) end

local function table_of(pairs_in_a_row, first)
  local fields = {{}}
  for i = first or 1, #pairs_in_a_row, 2 do fields[pairs_in_a_row[i]] = pairs_in_a_row[i + 1] end
  return fields
end
"""


def clients(source: ClientSource, *, timeout: float = 5.0, retries: int = 3) -> LoopLocal[Any]:
    """One client per event loop, from a URL or a factory."""
    if isinstance(source, str):
        return LoopLocal(_factory_for(source, timeout, retries), close=_close)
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


def _factory_for(url: str, timeout: float, retries: int) -> Callable[[], Redis]:
    def make_pool() -> BlockingConnectionPool:
        # The blocking pool makes a burst of calls wait, where the default one fails them.
        return BlockingConnectionPool.from_url(
            url,
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(ExponentialWithJitterBackoff(base=0.02, cap=0.5), retries),
        )

    try:
        # It checks the options, and does not connect.
        make_pool().make_connection()  # type: ignore[no-untyped-call]
        parts = urlsplit(url)
        # The client would ignore any other path, and use database 0.
        is_valid = parts.scheme == "unix" or bool(re.fullmatch(r"/?\d*", parts.path))
    except (ValueError, TypeError):
        is_valid = False  # not chained: its text can quote a part of the password
    if not is_valid:
        raise ConfigError(
            "a Redis URL is redis[s]://[user:password@]host[:port][/database number][?client "
            "options], with special characters percent-encoded"
        )
    return lambda: Redis.from_pool(make_pool())


async def _close(client: Any) -> None:
    await client.aclose()


class Script:
    """Lua that runs as one atomic step, once the format under the prefix is known to be ours."""

    def __init__(self, *parts: str) -> None:
        self.text = "".join((_PRELUDE, *parts))
        self.digest = sha1(self.text.encode(), usedforsecurity=False).hexdigest()


class ScriptedStore:
    """The keys under one prefix. Each script must be safe to run twice: clients resend."""

    def __init__(self, client_factory: ClientSource, prefix: str) -> None:
        self._clients = clients(client_factory)
        self._prefix = prefix

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._clients.aclose()

    async def _run(self, script: Script, *arguments: str | float) -> Any:
        client, format_key = self._clients.get(), f"{self._prefix}format"
        try:
            try:
                return _as_text(await client.evalsha(script.digest, 1, format_key, *arguments))
            except NoScriptError:
                return _as_text(await client.eval(script.text, 1, format_key, *arguments))
        except ResponseError as error:
            if not str(error).startswith(_OTHER_FORMAT):
                raise
            found = str(error).removeprefix(_OTHER_FORMAT)
            raise other_format(f"the Redis data under {self._prefix!r}", found, FORMAT) from None


def flattened(fields: Mapping[str, Any]) -> list[Any]:
    """Names and values in turn, as a script takes a hash."""
    return [part for pair in fields.items() for part in pair]


def paired(reply: list[str]) -> dict[str, str]:
    """The inverse of `flattened`."""
    return dict(zip(reply[::2], reply[1::2], strict=True))


def _as_text(reply: Any) -> Any:
    if isinstance(reply, list):
        return [_as_text(part) for part in reply]
    # Damaged bytes go on to fail their checksum or seal.
    return reply.decode(errors="replace") if isinstance(reply, bytes) else reply
