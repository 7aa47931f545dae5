"""Entry points, scanned on first use and loaded one at a time."""

from __future__ import annotations

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from agent_adapter._versions import require_supported
from agent_adapter.errors import AdapterError, ConfigError, MissingDependency

INTEGRATIONS = "agent_adapter.integrations"
STORES = "agent_adapter.stores"
FIRST_PARTY_INTEGRATIONS = {
    "adk": ("google.adk",),
    "ag2": ("ag2",),
    "agent_framework": ("agent_framework",),
    "agno": ("agno",),
    "anthropic": ("anthropic",),
    "autogen": ("autogen_core", "autogen_agentchat"),
    "camel": ("camel",),
    "claude_agent": ("claude_agent_sdk",),
    "crewai": ("crewai",),
    "dspy": ("dspy",),
    "gemini": ("google.genai",),
    "haystack": ("haystack",),
    "langchain": ("langchain", "langchain_core"),
    "langgraph": ("langgraph",),
    "llamaindex": ("llama_index",),
    "openai": ("openai",),
    "openai_agents": ("agents",),
    "pydantic_ai": ("pydantic_ai",),
    "semantic_kernel": ("semantic_kernel",),
    "smolagents": ("smolagents",),
    "strands": ("strands",),
}
"""Name -> the modules by which an object of its framework is known, without loading anything."""
# For the install hint: group -> name -> the extra that brings it.
_FIRST_PARTY = {
    INTEGRATIONS: {name: name.replace("_", "-") for name in FIRST_PARTY_INTEGRATIONS},
    "agent_adapter.models": {name: name for name in ("anthropic", "gemini", "litellm", "openai")},
    "agent_adapter.guards": {name: name for name in ("nemo", "presidio")},
    STORES: {
        "dynamodb": "dynamodb",
        **dict.fromkeys(("redis", "rediss"), "redis"),
        **dict.fromkeys(("postgres", "postgresql", "sqlite+aiosqlite"), "sqlalchemy"),
    },
}


@cache
def _scan(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def rescan() -> None:
    """Forget the scan, so that distributions installed since are found."""
    _scan.cache_clear()
    check_versions.cache_clear()


def plugin_names(group: str) -> list[str]:
    """The names registered in `group`, without loading any.

    Args:
        group: The group of entry points, such as "agent_adapter.models".
    """
    return sorted(_scan(group))


@cache
def check_versions(group: str, name: str) -> None:
    """Refuse a plug-in whose dependencies are installed outside their ranges.

    Args:
        group: The group of entry points, such as "agent_adapter.models".
        name: The plug-in's name in that group.
    """
    if (entry := _scan(group).get(name)) is not None and entry.dist is not None:
        require_supported(entry.dist)


def load_plugin(
    group: str, name: str, *, what: str, error: type[AdapterError] = ConfigError
) -> object:
    """Load the object that a plug-in has registered.

    Args:
        group: The group of entry points, such as "agent_adapter.models".
        name: The plug-in's name in that group.
        what: The word for such a plug-in in an error.
        error: The class to raise if it is unknown or fails to load.

    Raises:
        MissingDependency: It is one of ours, and is not installed.
    """
    entry = _scan(group).get(name)
    if entry is None:
        if extra := _FIRST_PARTY.get(group, {}).get(name):
            raise MissingDependency.for_extra(extra, f"{what} {name!r}")
        known = plugin_names(group)
        from difflib import get_close_matches

        nearest = get_close_matches(name, [*known, *_FIRST_PARTY.get(group, ())], n=1)
        hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
        raise error(f"unknown {what} {name!r}{hint}; installed: {known}")
    check_versions(group, name)
    try:
        return entry.load()
    except AdapterError:
        raise
    except ModuleNotFoundError as cause:
        source = entry.dist.name if entry.dist else entry.module
        missing = MissingDependency(
            f"{what} {name!r} needs the module {cause.name!r}: "
            f"reinstall {source} with its dependencies"
        )
        missing.name = cause.name
        raise missing from cause
    except Exception as cause:
        raise error(f"{what} {name!r} failed to load: {type(cause).__name__}: {cause}") from cause
