"""Breakpoints for Anthropic's prompt cache."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from agent_adapter import LLMRequest
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.models.base import Breakpoint

from ._definitions import Json

_MAX_BREAKPOINTS = 4


@checks_types
class AnthropicPromptCache:
    """Sets `cache_control` after the tools and system text, at marked messages, and at the end.

    Args:
        ttl: How long a prefix is kept. An hour costs more to write.
        conversation: False leaves out the breakpoint at the end, for prompts that no later request
            continues.

    Raises:
        ConfigError: `ttl` is not one of those.
    """

    def __init__(self, *, ttl: Literal["5m", "1h"] = "5m", conversation: bool = True) -> None:
        if ttl not in ("5m", "1h"):
            raise ConfigError(f"ttl must be '5m' or '1h', got {ttl!r}")
        self._control = {"type": "ephemeral", "ttl": ttl}
        self._conversation = conversation

    def apply(self, request: LLMRequest, kwargs: dict[str, Any], /) -> dict[str, Any]:
        """`kwargs` with as many breakpoints as the provider's limit leaves room for."""
        head = {key: _blocks(kwargs[key]) for key in ("tools", "system") if kwargs.get(key)}
        turns = [{**turn, "content": _blocks(turn["content"])} for turn in kwargs["messages"]]
        lists = [*head.values(), *(turn["content"] for turn in turns)]
        # A deferred tool is no part of the prefix, and takes no breakpoint.
        places = [
            (blocks, index)
            for blocks in lists
            for index, block in enumerate(blocks)
            if not block.get("defer_loading")
        ]
        found = [blocks[index] for blocks, index in places]
        taken = {n for n, block in enumerate(found) if "cache_control" in block}
        head_size = sum(not b.get("defer_loading") for blocks in head.values() for b in blocks)
        wanted = [head_size - 1] if head_size else []
        wanted += [len(found) - 1] if self._conversation else []
        wanted += reversed([n for n, block in enumerate(found) if isinstance(block, Breakpoint)])
        room = max(0, _MAX_BREAKPOINTS - len(taken) - ("cache_control" in kwargs))
        for n in [n for n in dict.fromkeys(wanted) if n not in taken][:room]:
            blocks, index = places[n]
            blocks[index] = {**found[n], "cache_control": self._control}
        return {**kwargs, **head, "messages": turns}

    def key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        """Nothing: the prompt cache changes a reply's price, not its content."""
        return {}


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
