"""A registry's tools as the dicts of OpenAI's `tools` argument."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, Literal

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base import IntegrationBase, ToolRunner
from agent_adapter.models.openai._definitions import definition


def chat_tool(spec: ToolSpec, *, strict: bool = True) -> dict[str, Any]:
    """A tool for Chat Completions; one that strict mode cannot express is sent non-strict.

    Args:
        spec: The tool.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return {"type": "function", "function": deepcopy(definition(spec.tool_def(), strict=strict))}


def responses_tool(spec: ToolSpec, *, strict: bool = True) -> dict[str, Any]:
    """A tool for Responses; one that strict mode cannot express is sent non-strict.

    Args:
        spec: The tool.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return {"type": "function", **chat_tool(spec, strict=strict)["function"]}


@checks_types
def chat_tools(registry: Registry, *, strict: bool = True) -> list[dict[str, Any]]:
    """The tools that `registry` offers to OpenAI, for Chat Completions.

    Args:
        registry: The tools.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return [chat_tool(spec, strict=strict) for spec in registry.for_target(INTEGRATION.name)]


@checks_types
def responses_tools(registry: Registry, *, strict: bool = True) -> list[dict[str, Any]]:
    """The tools that `registry` offers to OpenAI, for Responses.

    Args:
        registry: The tools.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return [responses_tool(spec, strict=strict) for spec in registry.for_target(INTEGRATION.name)]


_RENDERERS = {"chat": chat_tool, "responses": responses_tool}


class OpenAIIntegration(IntegrationBase):
    """Exports tool definitions; the host passes the model's calls to an executor.

    Args:
        api: Whether the definitions are for Chat Completions or for Responses.
        strict: Whether to ask for strict mode, where it can express the schema.
    """

    name = "openai"
    extra = "openai"
    requires = ("openai",)

    def __init__(self, *, api: Literal["chat", "responses"] = "chat", strict: bool = True) -> None:
        self.api = _checked(api)
        self.strict = strict

    def export_tool(
        self,
        spec: ToolSpec,
        *,
        executor: ToolRunner | None = None,
        api: Literal["chat", "responses"] | None = None,
        strict: bool | None = None,
    ) -> dict[str, Any]:
        """One tool's dict; `api` and `strict` override this integration's own.

        Args:
            api: "chat" or "responses".
            strict: Whether to ask for strict mode, where it can express the schema.
        """
        render = _RENDERERS[_checked(api or self.api)]
        return render(spec, strict=self.strict if strict is None else strict)


def _checked(api: str) -> str:
    if api not in _RENDERERS:
        raise ConfigError(f"api must be 'chat' or 'responses', got {api!r}")
    return api


INTEGRATION = OpenAIIntegration()
