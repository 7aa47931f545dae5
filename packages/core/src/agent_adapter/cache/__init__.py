"""Caching: the port, keys and envelopes, the caches of results and replies, and prompt layout."""

from typing import TYPE_CHECKING

from agent_adapter._digest import canonical_json, digest
from agent_adapter._lazy import lazy_names, names_in

if TYPE_CHECKING:
    from agent_adapter.models.base import PromptLayout
    from agent_adapter.stores.redis import RedisCache as RedisCache

    from ._envelope import Envelope, decode, encode
    from ._keys import KEY_VERSION, gcache_key, llm_key, owner_suffix, tool_key
    from ._llm import LLMResponseCache
    from ._memory import MemoryCache
    from ._port import CachePort
    from ._tools import ToolResultCache
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._envelope": "Envelope decode encode",
            "._keys": "KEY_VERSION gcache_key llm_key owner_suffix tool_key",
            "._llm": "LLMResponseCache",
            "._memory": "MemoryCache",
            "._port": "CachePort",
            "._tools": "ToolResultCache",
        },
        {
            "RedisCache": ("redis", "agent_adapter.stores.redis"),
            **names_in("models", "agent_adapter.models.base", "PromptLayout"),
        },
    )

__all__ = [
    "KEY_VERSION",
    "CachePort",
    "Envelope",
    "LLMResponseCache",
    "MemoryCache",
    "PromptLayout",
    "ToolResultCache",
    "canonical_json",
    "decode",
    "digest",
    "encode",
    "gcache_key",
    "llm_key",
    "owner_suffix",
    "tool_key",
]
