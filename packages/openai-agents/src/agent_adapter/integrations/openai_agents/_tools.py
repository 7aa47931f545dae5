"""Our tools as the Agents SDK's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from agents import (
    FunctionTool,
    RunContextWrapper,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    UserError,
)
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.tool_context import ToolContext as SdkContext
from pydantic import BaseModel

from agent_adapter import File, Image, Registry, ToolContext, ToolSpec
from agent_adapter.authoring import checks_types
from agent_adapter.integrations.base import ExportedTool, ToolRunner, exportable
from agent_adapter.schema import openai_schema

TARGET = "openai_agents"


def bind_context(run: RunContextWrapper[Any]) -> ToolContext:
    """The call's id; the SDK's own context is `extras["openai_agents"]`."""
    return ToolContext(call_id=getattr(run, "tool_call_id", ""), extras={TARGET: run})


def turn_of(call: object) -> str:
    """The server's ids for a call's item and its reply, which a saved state keeps."""
    fields = (
        call if isinstance(call, dict) else call.model_dump() if isinstance(call, BaseModel) else {}
    )
    ids = (fields.get("id"), (fields.get("provider_data") or {}).get("response_id"))
    return "|".join(id for id in ids if id and id != FAKE_RESPONSES_ID)


@dataclass(frozen=True)
class Invoker:
    """A tool's `on_invoke_tool`, through which an interruption leads back to the export."""

    tool: ExportedTool

    # The SDK reads this annotation, and hands a `RunContextWrapper` no call id.
    async def __call__(self, run: SdkContext[Any], arguments: str) -> Any:
        result = await self.tool.run(arguments, bind_context(run), turn=turn_of(run.tool_call))
        if not result.parts:
            return result.text
        return [ToolOutputText(text=result.text), *map(_output, result.parts)]

    async def needs_approval(
        self, run: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        return await self.tool.needs_approval(
            arguments, replace(bind_context(run), call_id=call_id)
        )


def _output(part: Image | File) -> ToolOutputImage | ToolOutputFileContent:
    if isinstance(part, Image):
        return ToolOutputImage(image_url=part.data_url)
    return ToolOutputFileContent(file_data=part.data_url, filename=part.name or "file")


@checks_types
def function_tool(
    spec: ToolSpec,
    *,
    executor: ToolRunner | None = None,
    strict: bool = True,
    ctx: ToolContext | None = None,
) -> FunctionTool:
    """A `FunctionTool` that runs `spec` through the executor, and interrupts for approval.

    With `strict`, a schema that OpenAI's strict mode can express is sent in that mode.

    Args:
        spec: The tool.
        executor: Runs the calls; by default, the default executor.
        strict: Whether to ask for strict mode, where it can express the schema.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    # The SDK has no run id, so a call takes the one that `resolve_interruptions` was given.
    tool = ExportedTool(spec, TARGET, executor=executor, ctx=ctx, stable_runs=False)
    invoker = Invoker(tool)

    def build(strict: bool) -> FunctionTool:
        wire = openai_schema(tool.parameters, strict=strict)
        return FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=wire.schema,
            on_invoke_tool=invoker,
            strict_json_schema=wire.strict,
            needs_approval=(spec.confirm is not False or tool.is_screened)
            and invoker.needs_approval,
        )

    try:
        return build(strict)
    except UserError:  # the SDK has strictness rules of its own
        return build(False)


@checks_types
def function_tools(
    registry: Registry,
    *,
    executor: ToolRunner | None = None,
    strict: bool = True,
    ctx: ToolContext | None = None,
) -> list[FunctionTool]:
    """`function_tool` for each tool of `registry` that targets the Agents SDK.

    Args:
        registry: The tools.
        executor: Runs the calls; by default, the default executor.
        strict: Whether to ask for strict mode, where it can express the schema.
        ctx: The run and the caller of every call; by default, the current context or the
            framework's.
    """
    specs = exportable(registry, TARGET, executor, ctx)
    return [function_tool(spec, executor=executor, strict=strict, ctx=ctx) for spec in specs]
