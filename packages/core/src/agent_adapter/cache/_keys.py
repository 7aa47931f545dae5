"""Cache keys: a readable prefix, then a digest that hides everything which varies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from agent_adapter._digest import digest
from agent_adapter.errors import ConfigError

from ._fingerprint import fingerprint

if TYPE_CHECKING:
    from agent_adapter._messages import LLMRequest

KEY_VERSION = 1
CacheScope = Literal["run", "thread", "global"]
_NO_EFFECT_ON_REPLY = {"stream", "stage", "metadata", "response_cache"}
_ANY_OBJECT = {"extra", "compression"}
_LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(_NO_EFFECT_ON_REPLY | _ANY_OBJECT, True),
    "messages": {"__all__": {"untrusted", "written_from"}},
}


def tool_key(
    namespace: str,
    tool: str,
    args: Mapping[str, Any],
    *,
    scope: CacheScope,
    run_id: str,
    thread_id: str,
    owner: str = "",
) -> str:
    """The key of a tool's result; "" if the scope needs a run or thread id that is missing.

    Args:
        namespace: Keeps these keys apart from others in a shared cache.
        tool: The tool's name.
        args: The call's arguments, as JSON data.
        scope: Who shares the result: one run, one thread, or every caller.
        run_id: The id of the run.
        thread_id: The conversation that the run belongs to.
        owner: The caller, as `ToolContext.owner` names it.

    Raises:
        ConfigError: The scope is unknown.
    """
    if scope == "global":
        owner = within = ""
    elif scope not in ("run", "thread"):
        raise ConfigError(f"a cache scope is 'run', 'thread' or 'global', got {scope!r}")
    elif not (within := run_id if scope == "run" else thread_id):
        return ""
    material = digest([tool, owner, within, dict(args)])
    return f"{namespace}:v{KEY_VERSION}:tool:{tool}:{scope}:{material}{owner_suffix(owner)}"


def llm_key(
    namespace: str,
    request: LLMRequest,
    *,
    provider: str,
    model: str,
    fields: Mapping[str, Any],
    owner: str = "",
) -> str:
    """Return the key of a model's reply.

    Args:
        namespace: Keeps these keys apart from others in a shared cache.
        request: What the model was asked.
        provider: The provider's name, such as "openai".
        model: The model's name.
        fields: The port's own settings that change the reply.
        owner: The caller, as `ToolContext.owner` names it.
    """
    asked = request.model_dump(exclude=_LEFT_OUT)
    settings = fingerprint([dict(fields), request.extra, request.compression])
    material = digest([owner, provider, model, asked, settings])
    return f"{namespace}:v{KEY_VERSION}:llm:{material}{owner_suffix(owner)}"


def owner_suffix(owner: str) -> str:
    """What the keys of one caller's entries end with, so that they can be erased.

    Args:
        owner: The caller, as `ToolContext.owner` names it.
    """
    return owner and f"@{digest(owner)[:16]}"


def gcache_key(namespace: str, model: str, prefix_digest: str) -> str:
    """The key under which to keep the name of Gemini's cached content for a prompt prefix.

    Args:
        namespace: Keeps these keys apart from others in a shared cache.
        model: The model's name.
        prefix_digest: A digest of the start of the prompt.
    """
    return f"{namespace}:v{KEY_VERSION}:gcache:{model}:{prefix_digest}"
