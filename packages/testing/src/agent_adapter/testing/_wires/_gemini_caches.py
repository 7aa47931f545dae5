"""Gemini's cached contents."""

from __future__ import annotations

from ._wire import Json, Refused, token

_ONLY_IN_THE_CACHE = ("systemInstruction", "tools", "toolConfig")
_CHARACTERS_PER_TOKEN = 4


def create_cache(caches: dict[str, Json], body: Json, api_key: str) -> Json:
    """Keep `body` for the holder of `api_key`, and describe the new cache."""
    name = f"cachedContents/{token()}"
    caches[name] = {**body, "apiKey": api_key}
    usage = {"totalTokenCount": len(str(body)) // _CHARACTERS_PER_TOKEN}
    return {"name": name, "model": body.get("model"), "usageMetadata": usage}


def with_cached_prefix(caches: dict[str, Json], body: Json, api_key: str) -> Json:
    """The request that `body` stands for."""
    if not (name := body.get("cachedContent")):
        return body
    if (cache := caches.get(name)) is None or cache["apiKey"] != api_key:
        raise Refused("CachedContent not found (or permission denied)", status=403)
    if any(field in body for field in _ONLY_IN_THE_CACHE):
        raise Refused(
            "CachedContent can not be used with a request that sets system_instruction, tools or "
            "tool_config."
        )
    return {**cache, **body, "contents": [*cache.get("contents", ()), *body["contents"]]}
