"""Each provider's token counts as one `Usage`.

Every function takes a whole reply or only its usage, as an SDK object or as a dict.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from agent_adapter import Usage
from agent_adapter.errors import ConfigError

_USAGE_KEYS = frozenset(Usage.model_fields)
# Tiers and regions that cost no more than the list price.
_LIST_PRICED = {
    "standard",
    "default",
    "auto",
    "batch",
    "flex",
    "on_demand",
    "global",
    "not_available",
}
_PAID_ITEMS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "shell_call",
)


def _get(raw: Any, *path: str) -> Any:
    for name in path:
        raw = raw.get(name) if isinstance(raw, Mapping) else getattr(raw, name, None)
    return raw


def _count(raw: Any, *path: str) -> int:
    value = _get(raw, *path)
    return int(value) if isinstance(value, int | float) and 0 < value < 2**63 else 0


def _usage_in(raw: Any) -> Any:
    return _get(raw, "usage") or _get(raw, "usage_metadata") or _get(raw, "usageMetadata") or raw


def _by_ttl(raw: Any, field: str, *ttls: str) -> dict[str, int]:
    return {ttl: tokens for ttl in ttls if (tokens := _count(raw, field.format(ttl)))}


def _surcharges(raw: Any) -> dict[str, int]:
    usage, found = _usage_in(raw), Counter[str]()
    for name in ("service_tier", "inference_geo", "speed"):
        value = _get(usage, name) or _get(raw, name)
        if isinstance(value, str) and value and value.lower() not in _LIST_PRICED:
            found[f"{name}:{value.lower()}"] = 1
    found["web_search"] = _count(usage, "server_tool_use", "web_search_requests")
    found.update(
        kind for item in _list(raw, "output") if (kind := _get(item, "type")) in _PAID_ITEMS
    )
    # These iterations are another model's, at its own rates.
    kinds = (_get(step, "type") for step in _list(usage, "iterations"))
    found.update(str(kind) for kind in kinds if kind not in ("message", "compaction"))
    for candidate in _list(raw, "candidates"):
        found["google_search"] += len(
            _list(candidate, "grounding_metadata", "web_search_queries")
            or _list(candidate, "groundingMetadata", "webSearchQueries")
        )
        chunks = _list(candidate, "grounding_metadata", "grounding_chunks")
        found["google_maps"] += any(_get(chunk, "maps") for chunk in chunks)
    found["media_tokens"] = int(_has_dearer_tokens(usage))
    if "PRIORITY" in str(_get(usage, "traffic_type") or _get(usage, "trafficType")):
        found["service_tier:priority"] = 1
    return dict(+found)


def _has_dearer_tokens(usage: Any) -> bool:
    """Whether there is audio, or a generated image, which costs several times as much as text."""
    dearer = {
        "prompt_tokens_details": ("AUDIO",),
        "input_tokens_details": ("AUDIO",),
        "completion_tokens_details": ("AUDIO", "IMAGE"),
        "candidates_tokens_details": ("AUDIO", "IMAGE"),
    }
    return any(
        _count(usage, field, f"{kind.lower()}_tokens")
        or any(_get(count, "modality") == kind for count in _list(usage, field))
        for field, kinds in dearer.items()
        for kind in kinds
    )


def _list(raw: Any, *path: str) -> list[Any]:
    return value if isinstance(value := _get(raw, *path), list) else []


def _openai(raw: Any, input_name: str, output_name: str) -> Usage:
    usage = _usage_in(raw)
    prompt, output = _count(usage, input_name), _count(usage, output_name)
    details = _get(usage, f"{input_name}_details")
    cached = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    cached = cached or _count(usage, "num_cached_tokens") or _count(usage, "cached_tokens")
    cached = min(cached, prompt)
    written = min(_count(details, "cache_write_tokens"), prompt - cached)
    reasoning = _count(usage, f"{output_name}_details", "reasoning_tokens")
    # Some compatible servers leave reasoning out of the output count; their total shows it.
    uncounted = _count(usage, "total_tokens") - prompt - output
    if prompt and uncounted > 0 and reasoning in (0, uncounted):
        output, reasoning = output + uncounted, uncounted
    lifetimes = _get(details, "cache_write_tokens_details")
    return Usage(
        input_tokens=prompt - cached - written,
        cached_input_tokens=cached,
        cache_write_input_tokens=written,
        cache_write_by_ttl=_by_ttl(lifetimes, "ttl_{}_tokens", "30m", "12h"),
        output_tokens=output,
        reasoning_tokens=reasoning,
        surcharges=_surcharges(raw),
    )


def usage_openai_chat(raw: Any) -> Usage:
    """The usage of a Chat Completions reply, whose prompt count includes the cached tokens.

    Args:
        raw: The provider's reply, or its usage.
    """
    return _openai(raw, "prompt_tokens", "completion_tokens")


def usage_openai_responses(raw: Any) -> Usage:
    """The usage of a Responses reply, whose input count includes the cached tokens.

    Args:
        raw: The provider's reply, or its usage.
    """
    return _openai(raw, "input_tokens", "output_tokens")


def usage_anthropic(raw: Any) -> Usage:
    """The usage of an Anthropic message, whose three input counts are already apart.

    Args:
        raw: The provider's reply, or its usage.
    """
    usage = _usage_in(raw)
    # A compaction's tokens are in no other count.
    steps = (step for step in _list(usage, "iterations") if _get(step, "type") == "compaction")
    total = sum(map(_anthropic_tokens, steps), _anthropic_tokens(usage))
    return total.copy_with(surcharges=_surcharges(usage))


def _anthropic_tokens(usage: Any) -> Usage:
    by_ttl = _by_ttl(_get(usage, "cache_creation"), "ephemeral_{}_input_tokens", "5m", "1h")
    written = _count(usage, "cache_creation_input_tokens") or sum(by_ttl.values())
    return Usage(
        input_tokens=_count(usage, "input_tokens"),
        cached_input_tokens=_count(usage, "cache_read_input_tokens"),
        cache_write_input_tokens=written,
        cache_write_by_ttl=by_ttl,
        output_tokens=_count(usage, "output_tokens"),
        reasoning_tokens=_count(usage, "output_tokens_details", "thinking_tokens"),
    )


def usage_gemini(raw: Any) -> Usage:
    """The usage of a Gemini reply, in either letter case; thoughts count as output.

    Args:
        raw: The provider's reply, or its usage.
    """
    usage = _usage_in(raw)

    def tokens(snake: str, camel: str = "") -> int:
        return _count(usage, f"{snake}_token_count") or _count(usage, f"{camel or snake}TokenCount")

    prompt, thoughts = tokens("prompt"), tokens("thoughts")
    cached = min(tokens("cached_content", "cachedContent"), prompt)
    return Usage(
        input_tokens=prompt - cached + tokens("tool_use_prompt", "toolUsePrompt"),
        cached_input_tokens=cached,
        output_tokens=tokens("candidates") + thoughts,
        reasoning_tokens=thoughts,
        surcharges=_surcharges(raw),
    )


def usage_voyage(raw: Any) -> Usage:
    """The usage of a Voyage embedding or reranking, with `units` in millions of tokens.

    Args:
        raw: The provider's reply, or its usage.
    """
    tokens = _count(_usage_in(raw), "total_tokens")
    return Usage(input_tokens=tokens, units=tokens / 1_000_000)


_Reader = Callable[[Any], Usage]
_BY_API: dict[str, _Reader] = {"chat": usage_openai_chat, "responses": usage_openai_responses}
_BY_PROVIDER: dict[str, _Reader] = {
    "anthropic": usage_anthropic,
    "gemini": usage_gemini,
    "google": usage_gemini,
    "voyage": usage_voyage,
}
_BY_FIELD: dict[str, _Reader] = {
    "prompt_tokens": usage_openai_chat,
    "prompt_token_count": usage_gemini,
    "promptTokenCount": usage_gemini,
    "cache_read_input_tokens": usage_anthropic,
    "cache_creation_input_tokens": usage_anthropic,
    "input_tokens": usage_openai_responses,
}


def usage_by_shape(raw: Any) -> Usage | None:
    """The usage in `raw` if its fields are those of a known provider."""
    usage = _usage_in(raw)
    if isinstance(usage, Usage):
        return usage
    if isinstance(usage, Mapping) and {"cached_input_tokens", "units"} & usage.keys():
        return Usage.model_validate({k: v for k, v in usage.items() if k != "total_tokens"})
    reader = next((r for name, r in _BY_FIELD.items() if _get(usage, name) is not None), None)
    return None if reader is None else reader(raw)


def host_usage(usage: Any) -> Usage:
    """The usage that a host's model function gave, in our fields or in a provider's."""
    if type(usage) is Usage:
        return usage
    if type(usage) is dict and _USAGE_KEYS.issuperset(usage):
        return Usage(**usage)
    if type(usage) is dict and ("input_tokens" in usage) != ("output_tokens" in usage):
        return Usage.model_validate(usage)  # no vendor's format: this names the misspelt key
    return usage_by_shape(usage) or Usage.model_validate(usage)


def normalise_usage(provider: str, raw: Any, *, api: str = "") -> Usage:
    """The usage in a provider's reply; for any other provider, the field names decide.

    Args:
        provider: Such as `openai`, `anthropic`, `gemini` or `voyage`.
        raw: The reply or its usage.
        api: `chat` or `responses`, for a reply in one of OpenAI's formats.

    Raises:
        ConfigError: `api` is unknown, or the usage has no known token fields.
    """
    if api and api not in _BY_API and provider not in _BY_PROVIDER:
        raise ConfigError(f"api must be 'chat' or 'responses', got {api!r}")
    if reader := _BY_API.get(api) or _BY_PROVIDER.get(provider):
        return reader(raw)
    if (usage := usage_by_shape(raw)) is not None:
        return usage
    if raw is None or provider == "openai":
        return Usage()
    raise ConfigError(
        f"the usage of provider {provider!r} has no known token fields: build a Usage from it"
    )
