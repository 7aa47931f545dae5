"""AutoGen's own tools, under an executor."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import BaseTool, FunctionTool
from pydantic import BaseModel

from agent_adapter import ToolError
from agent_adapter.integrations.base import Governor, Manner, Passage, overridden

from ._tools import AutoGenCall, bind_context


class _Text(str):
    """Our words in place of the tool's value, which its own formatting must leave alone."""


def govern_tool(tool: Any, governor: Governor) -> Any:
    """A governed copy of a `BaseTool` or a function."""
    if governor.covers(tool):
        return tool
    original: Any = FunctionTool(tool, tool.__doc__ or "") if inspect.isroutine(tool) else tool
    if not isinstance(original, BaseTool):
        governor.refuse(getattr(tool, "name", type(tool).__name__), "it is not a BaseTool")
        return tool
    manner = Manner(value=original.return_value_as_string)
    schema = original.args_type().model_json_schema()
    governed = governor.tool(original.name, original.description, schema, manner)

    async def admit(
        self: Any, args: Mapping[str, Any], token: CancellationToken, call_id: str | None
    ) -> Passage:
        return await governed.admit(args, bind_context(AutoGenCall(call_id or "", token, self)))

    async def run_json(
        self: Any,
        args: Mapping[str, Any],
        cancellation_token: CancellationToken,
        call_id: str | None = None,
    ) -> Any:
        passage = await admit(self, args, cancellation_token, call_id)
        await passage.run(lambda a: original.run_json(a, cancellation_token, call_id=call_id))
        return _output(passage)

    async def run_json_stream(
        self: Any,
        args: Mapping[str, Any],
        cancellation_token: CancellationToken,
        call_id: str | None = None,
    ) -> AsyncIterator[Any]:
        passage = await admit(self, args, cancellation_token, call_id)
        if passage.may_run:
            own = tool.run_json_stream(passage.arguments, cancellation_token, call_id=call_id)
            # The last piece is the tool's value.
            last: list[Any] = []
            marked = passage.stream(_until_last(own, last), lambda piece: bool(last))
            async with aclosing(marked) as pieces:
                async for piece in pieces:
                    yield piece
        yield _output(passage)

    def run(self: Any, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        return run_json(self, args.model_dump(exclude_unset=True), cancellation_token)

    def run_stream(self: Any, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        return run_json_stream(self, args.model_dump(exclude_unset=True), cancellation_token)

    def return_value_as_string(self: Any, value: Any) -> str:
        return str(value) if isinstance(value, _Text) else original.return_value_as_string(value)

    ways: list[Any] = [run_json, run, return_value_as_string]
    ways += [run_json_stream, run_stream] if hasattr(original, "run_json_stream") else []
    return overridden(original, {**{way.__name__: way for way in ways}, "exported": governed})


async def _until_last(pieces: AsyncIterator[Any], last: list[Any]) -> AsyncIterator[Any]:
    """`pieces`, one step late, so that `last` can hold the last one before it is given."""
    held: list[Any] = []
    async for piece in pieces:
        if held:
            yield held.pop()
        held.append(piece)
    last += held
    for piece in held:
        yield piece


def _output(passage: Passage) -> Any:
    if not passage.result.ok:
        # A workbench gives the model an exception's text, marked as an error.
        raise ToolError(passage.result.text)
    return passage.output if passage.is_intact else _Text(passage.result.text)
