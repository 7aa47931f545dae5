"""A registry's tools, and their results, as the dicts of the Messages API."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

from agent_adapter import Message, Registry, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ToolUsageError
from agent_adapter.integrations.base import IntegrationBase, ToolRunner
from agent_adapter.models.anthropic._definitions import tool_definitions
from agent_adapter.models.anthropic._history import result_block


@checks_types
def anthropic_tool(spec: ToolSpec, *, strict: bool = False) -> dict[str, Any]:
    """One tool. Strict ones share limits in a request, which `anthropic_tools` keeps to.

    Args:
        spec: The tool.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return _definitions([spec], strict)[0]


@checks_types
def anthropic_tools(registry: Registry, *, strict: bool = False) -> list[dict[str, Any]]:
    """The tools that `registry` offers to Anthropic; with `strict`, as many as can be are.

    Args:
        registry: The tools.
        strict: Whether to ask for strict mode, where it can express the schema.
    """
    return _definitions(registry.for_target(INTEGRATION.name), strict)


@checks_types
def tool_result_blocks(results: Sequence[ToolResult]) -> list[dict[str, Any]]:
    """The content of the user message that answers a turn's `tool_use` blocks.

    Args:
        results: The outcomes of the turn's calls, in order.
    """
    return [result_block(Message.from_result(result), result.call_id) for result in results]


def _definitions(specs: Iterable[ToolSpec], strict: bool) -> list[dict[str, Any]]:
    return deepcopy(tool_definitions([spec.tool_def() for spec in specs], strict=strict))


class AnthropicIntegration(IntegrationBase):
    """Exports tool definitions; the host passes the model's calls to an executor."""

    name = "anthropic"
    extra = "anthropic"
    requires = ("anthropic",)

    def export_tool(
        self, spec: ToolSpec, *, executor: ToolRunner | None = None, strict: bool = False
    ) -> dict[str, Any]:
        """One tool's dict.

        Args:
            strict: Whether to ask for strict mode, where it can express the schema.
        """
        return anthropic_tool(spec, strict=strict)

    def export(
        self, registry: Registry, *, executor: ToolRunner | None = None, **options: Any
    ) -> list[dict[str, Any]]:
        """The `tools` of one request.

        Raises:
            ToolUsageError: An option other than `strict` is given.
        """
        if unknown := sorted(options.keys() - {"strict"}):
            raise ToolUsageError(f"integration 'anthropic' takes only strict=, got {unknown}")
        return anthropic_tools(registry, **options)


INTEGRATION = AnthropicIntegration()
