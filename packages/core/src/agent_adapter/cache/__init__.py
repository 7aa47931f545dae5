"""Caching: the port, keys and envelopes, the caches of results and replies, and prompt layout."""

from agent_adapter._digest import canonical_json, digest

from ._envelope import Envelope, decode, encode
from ._keys import KEY_VERSION, gcache_key, llm_key, tool_key
from ._layout import PromptLayout
from ._llm import LLMResponseCache
from ._memory import MemoryCache
from ._port import CachePort
from ._tools import ToolResultCache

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
    "tool_key",
]
