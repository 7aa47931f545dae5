"""Our tools as DSPy's."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

import dspy  # type: ignore[import-untyped]
from dspy.utils.callback import with_callbacks  # type: ignore[import-untyped]

from agent_adapter import Image, Registry, ToolContext, ToolResult, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import SchemaNotPortable
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import inline_refs

TARGET = "dspy"
_RESERVED = ("self", "instance")  # parameters of DSPy's callback wrapper


def bind_context(settings: Any) -> ToolContext:
    """DSPy has no ids; a copy of its settings at the time of the call is `extras["dspy"]`."""
    return ToolContext(extras={TARGET: settings.copy()})


class _Tool(dspy.Tool):  # type: ignore[misc]
    """Skips DSPy's own validation, and has a function for each of the two paths."""

    async_func: Callable[..., Awaitable[str]] | None = None
    exported: Any = None

    @with_callbacks  # type: ignore[untyped-decorator]
    def __call__(self, **kwargs: Any) -> Any:
        return self.func(**kwargs)

    @with_callbacks  # type: ignore[untyped-decorator]
    async def acall(self, **kwargs: Any) -> Any:
        assert self.async_func is not None
        return await self.async_func(**kwargs)


@checks_types
def dspy_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> Any:
    """A `dspy.Tool` that runs `spec` through the executor.

    With `media` it sends images too, which OpenAI's Chat Completions refuses in a result.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images too. Files stay placeholders.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=_RESERVED)

    def output(result: ToolResult) -> str:
        images = [part for part in result.parts if media and isinstance(part, Image)]
        return result.text + "".join(str(dspy.Image(image.data_url)) for image in images)

    def call(**arguments: Any) -> str:
        return output(tool.run_sync(arguments, bind_context(dspy.settings)))

    async def acall(**arguments: Any) -> str:
        return output(await tool.run(arguments, bind_context(dspy.settings)))

    args = _args(tool.parameters)
    exported = _Tool(call, tool.name, tool.description, args, dict.fromkeys(args, Any))
    exported.async_func, exported.exported = acall, tool
    return exported


def _args(schema: dict[str, Any]) -> dict[str, Any]:
    """DSPy keeps a schema for each argument, and takes one with a default as optional."""
    try:
        fields, shared = inline_refs(schema)["properties"], {}
    except SchemaNotPortable:
        fields = schema["properties"]
        shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    args = {}
    for name, field in fields.items():
        args[name] = {**field, **shared} if isinstance(field, dict) else {}
        if name in schema.get("required", ()):
            args[name].pop("default", None)
        else:
            args[name].setdefault("default", None)
    return args


@checks_types
def dspy_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
    media: bool = False,
) -> list[Any]:
    """`dspy_tool` for each tool of `registry` that targets DSPy.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
        media: Whether results carry their images too. Files stay placeholders.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [dspy_tool(spec, executor=executor, ctx=ctx, media=media) for spec in specs]
