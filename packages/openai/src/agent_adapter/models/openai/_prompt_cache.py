"""Settings for OpenAI's prompt cache."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Mapping
from typing import Any, Literal

from agent_adapter import LLMRequest, Prices
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.models import CapabilityLookup
from agent_adapter.runtime import current_context

from ._chat_request import is_attachments
from ._definitions import Json

_log = logging.getLogger("agent_adapter.models")
_MAX_BREAKPOINTS = 3  # beside the one that the provider sets


@checks_types
class OpenAIPromptCache:
    """Raises the hit rate of OpenAI's prompt cache, with the settings that the model supports.

    Args:
        key: Requests with the same key are routed to the same cache. By default it is a digest of
            the caller, the first system message and the tools' names.
        ttl: `30m` or `12h` on models with cache options, or `24h` on those with retention.
        caps: What each model supports; by default, what `Prices.default()` knows.

    Raises:
        ConfigError: `ttl` is not one of those.
    """

    def __init__(
        self,
        *,
        key: str | None = None,
        ttl: Literal["30m", "12h", "24h"] | None = None,
        caps: CapabilityLookup | None = None,
    ) -> None:
        if ttl not in (None, "30m", "12h", "24h"):
            raise ConfigError(f"ttl must be '30m', '12h' or '24h', got {ttl!r}")
        self._key = key
        self._ttl = ttl
        self._caps = caps or Prices.default().caps
        self._has_warned = False

    def apply(self, request: LLMRequest, kwargs: dict[str, Any], /) -> dict[str, Any]:
        """`kwargs` with the cache settings that they do not have already."""
        caps = self._caps(kwargs["model"])
        added: Json = {}
        if self._key or caps.prompt_cache_key:
            added["prompt_cache_key"] = self._key or _prefix_key(request)
        if self._ttl == "24h" and caps.prompt_cache_retention_24h:
            added["prompt_cache_retention"] = "24h"
        if caps.prompt_cache_options:
            kwargs = _with_breakpoints(request, kwargs)
            if self._ttl in ("30m", "12h"):
                added["prompt_cache_options"] = {"ttl": self._ttl}
        if self._ttl and added.keys() <= {"prompt_cache_key"} and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "model %r is not known to keep a prompt for %s, so the provider's default "
                "applies; pass caps= to OpenAIPromptCache if it does",
                kwargs["model"],
                self._ttl,
            )
        return {**added, **kwargs}

    def key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Nothing: the prompt cache changes a reply's price, not its content."""
        return {}


def _prefix_key(request: LLMRequest) -> str:
    ctx = current_context()
    system = next((m.content for m in request.messages if m.role == "system"), "")
    prefix = [ctx.owner if ctx else "", system, [tool.name for tool in request.tools]]
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()[:32]


def _with_breakpoints(request: LLMRequest, kwargs: Json) -> Json:
    name, text_type = ("messages", "text") if "messages" in kwargs else ("input", "input_text")
    items = list(kwargs[name])
    places = (place for place, item in enumerate(items) if _is_input(item))
    marks: list[int] = []
    place = None
    for message in request.messages:
        if message.role != "assistant":  # its mark falls on the message before it
            place = next(places, None)
        if message.cache_breakpoint and place is not None:
            marks.append(place)
    for place in marks[-_MAX_BREAKPOINTS:]:
        items[place] = _marked(items[place], text_type)
    return {**kwargs, name: items}


def _is_input(item: Json) -> bool:
    """Whether a system, user or tool message became `item`; only those take a breakpoint."""
    if item.get("type") == "function_call_output":
        return True
    return item.get("role") in ("system", "user", "tool") and not is_attachments(item)


def _marked(item: Json, text_type: str) -> Json:
    field = "output" if "output" in item else "content"
    content = item[field]
    *parts, last = [{"type": text_type, "text": content}] if isinstance(content, str) else content
    return {**item, field: [*parts, {**last, "prompt_cache_breakpoint": {"mode": "explicit"}}]}
