"""A call's outcome as a `CallToolResult`, in its wire form."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from agent_adapter import File, Image, ToolSpec
from agent_adapter.authoring import to_jsonable, to_text
from agent_adapter.errors import ApprovalPending, ToolDefinitionError, ToolError
from agent_adapter.integrations.base import model_visible_error
from agent_adapter.schema import SchemaValidator

from ._meta import APPROVAL_ID_META, CALL_ID_META, ERROR_KIND_META, RUN_ID_META
from ._tools import WRAPPER_KEY, is_object, mcp_tool, result_schema

Wire = dict[str, Any]
TEXT, STRUCTURED = "content", "structuredContent"
"""The keys of a value whose text and data say different things, as an imported tool's can."""


class ServedTool:
    """What is worked out once for a tool: its definition, and the shape of its results."""

    def __init__(self, spec: ToolSpec) -> None:
        self.spec = spec
        self.definition = mcp_tool(spec)
        self.has_headers = "x-mcp-header" in to_text(spec.parameters)
        schema = result_schema(spec)
        self._validator = None
        with suppress(ToolDefinitionError):  # one that cannot be checked is still published
            self._validator = None if schema is None else SchemaValidator(schema)
        is_scalar = spec.output_schema is None and spec.returns in (str, int, float, bool)
        self._scalar = spec.returns if is_scalar else None
        self._wraps = schema is not None and not is_object(schema)

    def result(self, value: Any) -> Wire:
        shown = data = value
        if type(value) is dict and value.keys() == {TEXT, STRUCTURED}:
            shown, data = value[TEXT], value[STRUCTURED]
        items = [shown]
        if isinstance(shown, list | tuple) and any(isinstance(i, Image | File) for i in shown):
            items = list(shown)
            data = items[-1] if self.spec.output_schema is not None else data
        result: Wire = {"content": [_block(item) for item in items], "resultType": "complete"}
        data = to_jsonable(data)
        if type(data) is not self._scalar and self._validator and self._validator.errors(data):
            # A client would throw the whole result away, though the call has had its effect.
            mismatch = ToolError(
                f"tool {self.spec.name!r} ran, but its result, which follows, is not of the type "
                "that it declares; do not call it again for that reason"
            )
            failed = error_result(mismatch)
            return failed | {"content": failed["content"] + result["content"]}
        if self._wraps:
            result[STRUCTURED] = {WRAPPER_KEY: data}
        elif isinstance(data, dict):
            result[STRUCTURED] = data
        return result


def _block(item: Any) -> Wire:
    if not isinstance(item, Image | File):
        return {"type": "text", "text": to_text(item)}
    if isinstance(item, Image) or item.media_type.startswith("audio/"):
        kind = "image" if isinstance(item, Image) else "audio"
        return {"type": kind, "data": item.base64, "mimeType": item.media_type}
    resource = {"uri": f"attachment:///{quote(item.name or 'file')}", "mimeType": item.media_type}
    if item.media_type.startswith("text/") or item.media_type.endswith("json"):
        with suppress(UnicodeDecodeError):
            return {"type": "resource", "resource": resource | {"text": item.data.decode()}}
    return {"type": "resource", "resource": resource | {"blob": item.base64}}


def error_result(error: Exception, *, run_id: str = "", call_id: str = "") -> Wire:
    """The result for a call with no value; a parked one says how to come back to it."""
    told = model_visible_error(error)
    meta = {ERROR_KIND_META: told["error"]["kind"]}
    if approval_id := getattr(error, "approval_id", ""):
        meta[APPROVAL_ID_META] = approval_id
    if isinstance(error, ApprovalPending):
        told["error"]["approval_id"] = approval_id
        meta |= {key: id for key, id in ((RUN_ID_META, run_id), (CALL_ID_META, call_id)) if id}
    return {"content": [_block(told)], "isError": True, "resultType": "complete", "_meta": meta}
