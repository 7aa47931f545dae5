"""Mending what a server sends, where the SDK would drop a reply or refuse a whole list."""

from __future__ import annotations

import json
import logging
import re
from typing import Any

from mcp.shared.message import SessionMessage
from mcp.types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCResponse, jsonrpc_message_adapter
from mcp.types.methods import validate_server_result
from pydantic import ValidationError

_log = logging.getLogger("agent_adapter.mcp")
UNREADABLE = ErrorData(code=PARSE_ERROR, message="the server's reply is not valid JSON-RPC")
_SURROGATE = re.compile("[\ud800-\udfff]")
# A reply's own id is among its first or its last members; one in between is of the content.
_FIRST_ID = re.compile(r'\s*\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d{1,18})\s*,')
_LAST_ID = re.compile(r'"id"\s*:\s*(\d{1,18})\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$')
_OUTCOME = re.compile(r'"(?:result|error)"\s*:')
# An escaped backslash and a whole pair are matched too, so that neither is taken for a lone half.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def well_formed(data: bytes) -> bytes:
    """Lines of JSON, with U+FFFD for bad bytes and lone surrogates, which the SDK refuses."""
    data = data if data.isascii() else data.decode("utf-8", "replace").encode()
    return _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)


def mended(message: Any) -> Any:
    """An item of a transport's stream, which is a message or the error of reading one."""
    if isinstance(message, ValidationError):
        message = _read_again(message) or message
    reply = getattr(message, "message", None)
    if isinstance(reply, JSONRPCResponse) and isinstance(reply.result.get("tools"), list):
        _mend_tools(reply.result)
    return message


def _read_again(error: ValidationError) -> SessionMessage | None:
    """The message, or an error for the request that it answers; None if it is only noise."""
    faults = error.errors()
    if faults[0]["type"] != "json_invalid":
        whole = (f["input"] for f in faults if f["type"] == "missing" and len(f["loc"]) == 2)
        return _refusal_of(next(whole, None))
    line, data = str(faults[0]["input"]), None
    try:
        data = json.loads(line, strict=False)
        text = _SURROGATE.sub("\ufffd", json.dumps(data, ensure_ascii=False))
        return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    except (ValueError, RecursionError):
        if data is None and (id := id_in(line)) is not None:
            data = {"jsonrpc": "2.0", "id": id}
        return _refusal_of(data)


def is_reply(line: str) -> bool:
    """Whether a line that cannot be read was meant as a reply, and is not only noise."""
    return line.lstrip().startswith("{") and '"jsonrpc"' in line and bool(_OUTCOME.search(line))


def id_in(line: str) -> int | None:
    found = _FIRST_ID.match(line) or _LAST_ID.search(line)
    return int(found[1]) if found and '"jsonrpc"' in line and _OUTCOME.search(line) else None


def _refusal_of(data: Any) -> SessionMessage | None:
    is_reply = isinstance(data, dict) and "jsonrpc" in data and "method" not in data
    if not is_reply or type(data.get("id")) not in (int, str):
        return None
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=data["id"], error=UNREADABLE))


def _mend_tools(result: dict[str, Any]) -> None:
    def are_valid(*tools: Any) -> bool:
        version = "2026-07-28" if "resultType" in result else "2025-11-25"
        try:
            validate_server_result("tools/list", version, {**result, "tools": list(tools)})
        except ValidationError:
            return False
        return True

    if "content" in result or are_valid(*result["tools"]) or not are_valid():
        return
    kept = []
    for tool in result["tools"]:
        tool = tool if isinstance(tool, dict) else {}
        if isinstance(schema := tool.get("inputSchema"), dict):
            tool = {**tool, "inputSchema": {"type": "object", **schema}}
        if not are_valid(tool):
            tool = {name: value for name, value in tool.items() if name != "outputSchema"}
        if are_valid(tool):
            kept.append(tool)
        else:
            _log.warning("MCP tool %.80r is left out: its definition is invalid", tool.get("name"))
    result["tools"] = kept
