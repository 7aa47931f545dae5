"""Gemini's explicit caches of a prompt's prefix."""

from __future__ import annotations

import asyncio
import logging
import weakref
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from google.genai import errors

from agent_adapter import LLMRequest, Prices, Usage
from agent_adapter.authoring import checks_types
from agent_adapter.authoring.models import bill_attempt
from agent_adapter.cache import CachePort, MemoryCache, canonical_json, digest, gcache_key
from agent_adapter.errors import ConfigError
from agent_adapter.models import CapabilityLookup
from agent_adapter.models.base import Breakpoint
from agent_adapter.runtime import LoopLocal, current_context

from ._history import Json

_log = logging.getLogger("agent_adapter.models")
# A request that names a cache may not have these itself.
_CACHED_SETTINGS = ("system_instruction", "tools", "tool_config")
_CHARACTERS_PER_TOKEN = 4
_USED_PART_OF_TTL = 0.9
_SECONDS_AFTER_FAILURE = 60
_NO_CACHE = b"-"


@checks_types
class GeminiPromptCache:
    """Stores a long prefix with the provider, and sends later requests without it.

    The prefix is the system text, the tools, and the messages up to the last one with
    `cache_breakpoint`. Each key and each caller gets caches of its own.

    Args:
        ttl: The seconds for which the provider keeps, and charges for, a cache.
        store: Remembers the caches' names; share one between processes to share the caches.
        namespace: The start of the keys in `store`.
        caps: What each model supports; by default, what `Prices.default()` knows.

    Raises:
        ConfigError: A setting is invalid.
    """

    def __init__(
        self,
        *,
        ttl: int = 3600,
        store: CachePort | None = None,
        namespace: str = "aa",
        caps: CapabilityLookup | None = None,
    ) -> None:
        if type(ttl) is not int or ttl < 1:
            raise ConfigError(f"ttl must be a whole number of seconds above 0, got {ttl!r}")
        if store is not None and not isinstance(store, CachePort):
            raise ConfigError(f"store must be a cache such as MemoryCache(), got {store!r}")
        self._ttl = ttl
        self._store = MemoryCache() if store is None else store
        self._namespace = namespace
        self._caps = caps or Prices.default().caps
        self._locks = LoopLocal(weakref.WeakValueDictionary[str, asyncio.Lock])

    def apply(self, request: LLMRequest, kwargs: dict[str, Any], /) -> dict[str, Any]:
        """`kwargs` as they are: making a cache needs the client, so `GeminiModel` does it."""
        return kwargs

    def key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Nothing: the prompt cache changes a reply's price, not its content."""
        return {}

    async def call_cached(
        self,
        call: Callable[[Json], Awaitable[Any]],
        kwargs: Json,
        caches: Any,
        account: Mapping[str, str],
        provider: str,
    ) -> Any:
        """`call` with the prefix cached; with the whole of `kwargs` if that does not work.

        Args:
            call: Sends the request.
            kwargs: The arguments for the provider's SDK.
            caches: The client's API for caches.
            account: Tells the key and the caller apart from others.
            provider: The provider's name, such as "openai".
        """
        model, config, contents = kwargs["model"], kwargs["config"], kwargs["contents"]
        size = max((n for n, c in enumerate(contents[:-1], 1) if type(c) is Breakpoint), default=0)
        prefix = {name: config[name] for name in _CACHED_SETTINGS if config.get(name)}
        rest = {name: value for name, value in config.items() if name not in prefix}
        if size:
            prefix["contents"] = contents[:size]
        if "cached_content" in config or not (key := self._key(model, prefix, account)):
            return await call(kwargs)
        async with self._locks.get().setdefault(key, asyncio.Lock()):
            name = await self._known(key) or await self._create(
                caches, key, provider, model, prefix, endpoint_of(account)
            )
        if name == _NO_CACHE:
            return await call(kwargs)
        rest["cached_content"] = name.decode()
        try:
            return await call({**kwargs, "contents": contents[size:], "config": rest})
        except errors.ClientError as error:
            if error.code not in (400, 403, 404) or "cache" not in str(error.message).lower():
                raise
        with suppress(Exception):  # the cache was deleted, or expired early
            await self._store.delete(key)
        return await call(kwargs)

    def _key(self, model: str, prefix: Json, account: Mapping[str, str]) -> str:
        """Empty for a prefix that the provider would not cache."""
        caps = self._caps(model)
        if not (prefix and caps.explicit_cache):
            return ""
        try:
            text = canonical_json(prefix)
        except (TypeError, ValueError):  # the host's own objects among the tools
            return ""
        if len(text) < caps.min_cache_tokens * _CHARACTERS_PER_TOKEN:
            return ""
        owner = ctx.owner if (ctx := current_context()) else ""
        return gcache_key(self._namespace, model, digest([dict(account), owner, text]))

    async def _known(self, key: str) -> bytes | None:
        try:
            return await self._store.get(key)
        except Exception as error:
            _log.warning("the store of Gemini's caches failed with %s", type(error).__name__)
            return _NO_CACHE  # or else each call would pay for a cache that is never found again

    async def _create(
        self, caches: Any, key: str, provider: str, model: str, prefix: Json, endpoint: str
    ) -> bytes:
        name, ttl = _NO_CACHE, float(_SECONDS_AFTER_FAILURE)
        try:
            cache = await caches.create(model=model, config={**prefix, "ttl": f"{self._ttl}s"})
            name, ttl = cache.name.encode(), self._ttl * _USED_PART_OF_TTL
            if tokens := cache.usage_metadata and cache.usage_metadata.total_token_count:
                surcharges = {f"endpoint:{endpoint}": 1} if endpoint else {}
                bill_attempt(provider, model, Usage(input_tokens=tokens, surcharges=surcharges))
        except Exception as error:
            why = getattr(error, "code", None) or type(error).__name__
            _log.warning("model %r made no prompt cache (%s), so it gets whole prompts", model, why)
        try:
            await self._store.set(key, name, ttl)
        except Exception as error:
            _log.warning("the store of Gemini's caches failed with %s", type(error).__name__)
        return name


def endpoint_of(account: Mapping[str, str]) -> str:
    """The `Driver.endpoint` of the client whose identity is `account`."""
    return "" if account.get("location", "") in ("", "global") else "regional"
