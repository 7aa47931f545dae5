"""A registry's tools as Gemini's function declarations."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from google.genai import types

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import IntegrationBase, ToolRunner
from agent_adapter.models.gemini._request import declaration


def function_declaration(spec: ToolSpec) -> dict[str, Any]:
    """One tool, with its schema under `parameters_json_schema`.

    Args:
        spec: The tool.
    """
    return deepcopy(declaration(spec.tool_def()))


@checks_types
def function_declarations(registry: Registry) -> list[dict[str, Any]]:
    """The tools that `registry` offers to Gemini.

    Args:
        registry: The tools.
    """
    return [function_declaration(spec) for spec in registry.for_target(INTEGRATION.name)]


def genai_tool(registry: Registry) -> Any:
    """Those tools as one `types.Tool`, for `GenerateContentConfig(tools=[...])`.

    Args:
        registry: The tools.
    """
    return types.Tool.model_validate({"function_declarations": function_declarations(registry)})


class GeminiIntegration(IntegrationBase):
    """Exports function declarations; the host passes the model's calls to `run_function_calls`."""

    name = "gemini"
    extra = "gemini"
    requires = ("google.genai",)

    def export_tool(self, spec: ToolSpec, *, executor: ToolRunner | None = None) -> dict[str, Any]:
        """One tool's dict."""
        return function_declaration(spec)


INTEGRATION = GeminiIntegration()
