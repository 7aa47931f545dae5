"""Our tools as smolagents'."""

from __future__ import annotations

import json
import keyword
from typing import Any

from smolagents import Tool  # type: ignore[import-untyped]

from agent_adapter import Registry, ToolContext, ToolError, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable

from ._inputs import inputs_of

TARGET = "smolagents"


def bind_context(tool: Any) -> ToolContext:
    """smolagents hands a tool nothing, so `extras["smolagents"]` is its `Tool` itself."""
    return ToolContext(extras={TARGET: tool})


class _Tool(Tool):  # type: ignore[misc]
    skip_forward_signature_validation = True
    output_type = "any"

    def __init__(self, exported: ExportedTool) -> None:
        super().__init__()
        self.exported = exported
        name = exported.name.replace("-", "_")
        self.name = name if name.isidentifier() and not keyword.iskeyword(name) else f"tool_{name}"
        self.description, self.inputs = exported.description, inputs_of(exported.parameters)

    def forward(self, /, *args: Any, **kwargs: Any) -> str:
        """What the model is told of the call."""
        return self._run(args, kwargs).text

    def __call__(self, /, *args: Any, sanitize_inputs_outputs: bool = False, **kwargs: Any) -> Any:
        if sanitize_inputs_outputs:
            # A `ToolCallingAgent`, which passes by position what it could not read as JSON.
            return self.exported.run_sync(args[0] if args else kwargs, bind_context(self)).text
        # A `CodeAgent`'s code works on the value, and must not go on as if a failed call had run.
        result = self._run(args, kwargs)
        if not result.ok:
            raise ToolError(result.text)
        try:
            return result.text if isinstance(result.value, str) else json.loads(result.text)
        except ValueError:
            return result.text

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolResult:
        names = list(self.inputs)
        if len(args) == 1 and not kwargs and isinstance(args[0], dict) and {*args[0]} <= {*names}:
            return self._run((), args[0])
        if len(args) > len(names) or kwargs.keys() & names[: len(args)]:
            raise TypeError(f"{self.name}() takes each of these arguments once: {names}")
        arguments = dict(zip(names, args, strict=False)) | kwargs
        return self.exported.run_sync(arguments, bind_context(self))


def smolagents_tool(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> Any:
    """A `smolagents.Tool` that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    reserved = ["sanitize_inputs_outputs"]
    return _Tool(ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=reserved))


@checks_types
def smolagents_tools(
    registry: Registry, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> list[Any]:
    """`smolagents_tool` for each tool of `registry` that targets smolagents.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    return [
        smolagents_tool(s, executor=executor, ctx=ctx)
        for s in exportable(registry, TARGET, executor, ctx)
    ]
