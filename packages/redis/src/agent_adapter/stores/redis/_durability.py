"""Refusing a Redis that can lose what it has acknowledged."""

from __future__ import annotations

import logging
from typing import Any

from redis.asyncio import RedisCluster
from redis.exceptions import ResponseError

from agent_adapter.stores.base import may_lose_data

from ._client import as_text

_NEEDED = {
    "appendonly": "yes",
    "appendfsync": "always",
    "no-appendfsync-on-rewrite": "no",
    "maxmemory-policy": "noeviction",
}
_log = logging.getLogger("agent_adapter.stores")


async def require_durable(client: Any, key: str) -> None:
    """Raise `ConfigError` unless the server that holds `key` keeps every write."""
    at = {}
    if isinstance(client, RedisCluster):
        await client.initialize()
        at["target_nodes"] = client.get_node_from_key(key)
    settings: dict[str, str] = {}
    try:
        for name in _NEEDED:
            settings |= as_text(await client.config_get(name, **at))
    except ResponseError:  # managed servers turn CONFIG off
        pass
    if settings.keys() != _NEEDED.keys():
        settings = await _told_by_info(client, at) | settings
    if not {"appendonly", "maxmemory-policy"} <= settings.keys():
        fix = "let this user run INFO or CONFIG GET, so that its settings can be checked"
        raise may_lose_data("This Redis hides its settings, so for all we know it", [fix])
    if wrong := [name for name, value in _NEEDED.items() if settings.get(name, value) != value]:
        raise may_lose_data("This Redis", [f"set `{name} {_NEEDED[name]}`" for name in wrong])
    if "appendfsync" not in settings:
        _log.warning(
            "this Redis has an append-only file, but does not say how often it syncs it: "
            "make sure that it has `appendfsync always`"
        )


async def _told_by_info(client: Any, at: dict[str, Any]) -> dict[str, str]:
    try:
        info = await client.info(**at)
    except ResponseError:
        return {}
    told = {"appendonly": "yes" if info.get("aof_enabled") else "no"}
    if "maxmemory_policy" in info:
        told["maxmemory-policy"] = info["maxmemory_policy"]
    return told
