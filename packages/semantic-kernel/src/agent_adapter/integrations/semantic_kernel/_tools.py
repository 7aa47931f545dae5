"""Our tools as kernel functions."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from pydantic import PrivateAttr, ValidationError
from semantic_kernel import Kernel
from semantic_kernel.exceptions import FunctionInitializationError
from semantic_kernel.filters import AutoFunctionInvocationContext, FunctionInvocationContext
from semantic_kernel.functions import (
    FunctionResult,
    KernelArguments,
    KernelFunctionFromMethod,
    KernelParameterMetadata,
    KernelPlugin,
)
from semantic_kernel.functions import kernel_function as describe

from agent_adapter import Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.errors import IntegrationError, SchemaNotPortable
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import inline_refs

TARGET = "semantic_kernel"
PLUGIN = "agent_adapter"
# A call's arguments become the keywords of `KernelArguments(self, settings, **kwargs)`.
_RESERVED = ("self", "settings")
_call_id: ContextVar[str] = ContextVar("agent_adapter.semantic_kernel.call_id", default="")
_turn: ContextVar[str] = ContextVar("agent_adapter.semantic_kernel.turn", default="")
TURN_KEY = "agent_adapter_turn"
"""In a call's `metadata`, where our filter leaves it."""


def bind_context(context: FunctionInvocationContext | AutoFunctionInvocationContext) -> ToolContext:
    """The id of the model's call; the context itself is `extras["semantic_kernel"]`."""
    call = getattr(context, "function_call_content", None)
    call_id = _call_id.get() if call is None else call.id
    return ToolContext(call_id=call_id or "", extras={TARGET: context})


class ExportedFunction(KernelFunctionFromMethod):
    _tool: ExportedTool = PrivateAttr()

    def __init__(self, tool: ExportedTool) -> None:
        async def method(**arguments: Any) -> str:
            return (await tool.run(arguments)).text

        described = describe(method, name=tool.name, description=tool.description)
        super().__init__(described, parameters=_parameters(tool))
        self._tool = tool

    @property
    def exported(self) -> ExportedTool:
        return self._tool

    def own_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Kernel arguments also hold the prompt's variables."""
        return {p.name: given[p.name] for p in self.parameters if p.name and p.name in given}

    async def invoke(
        self,
        kernel: Kernel,
        arguments: KernelArguments | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> FunctionResult | None:
        # The model's call comes as `metadata`, which the invocation context leaves out.
        call = metadata if metadata and "function" in metadata else {}
        token = _call_id.set(call.get("id") or "")
        turn = _turn.set(call.get(TURN_KEY, ""))
        try:
            return await super().invoke(kernel, arguments, metadata, **kwargs)
        finally:
            _turn.reset(turn)
            _call_id.reset(token)

    async def _invoke_internal(self, context: FunctionInvocationContext) -> None:
        arguments = self.own_arguments(context.arguments)
        result = await self._tool.run(arguments, bind_context(context), turn=_turn.get())
        context.result = FunctionResult(function=self.metadata, value=result.text)


def _parameters(tool: ExportedTool) -> list[KernelParameterMetadata]:
    # Semantic Kernel sends each parameter's schema by itself, with no place for `$defs`.
    schema = inline_refs(tool.parameters)
    return [
        KernelParameterMetadata(
            name=name,
            is_required=name in schema.get("required", ()),
            schema_data=field if isinstance(field, dict) else {},
        )
        for name, field in schema["properties"].items()
    ]


def kernel_function(
    spec: ToolSpec, *, executor: ToolRunner | None = None, ctx: ToolContext | None = None
) -> KernelFunctionFromMethod:
    """A kernel function that runs `spec` through the executor.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.

    Raises:
        IntegrationError: The schema is recursive, or has a name that Semantic Kernel refuses.
    """
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, reserved=_RESERVED)
    try:
        return ExportedFunction(tool)
    except (SchemaNotPortable, ValidationError, FunctionInitializationError) as error:
        raise IntegrationError(
            f"tool {tool.name!r} cannot be a kernel function; change it, or leave {TARGET} out "
            f"of its targets: {error}"
        ) from error


@checks_types
def kernel_plugin(
    registry: Registry,
    *,
    name: str = PLUGIN,
    executor: ToolRunner | None = None,
    ctx: ToolContext | None = None,
) -> KernelPlugin:
    """The tools of `registry` that target Semantic Kernel; a model sees `<name>-<tool>`.

    Args:
        registry: The tools.
        name: The plug-in's name.
        executor: Runs the calls; by default, the default executor.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return KernelPlugin(
        name, functions=[kernel_function(spec, executor=executor, ctx=ctx) for spec in specs]
    )
