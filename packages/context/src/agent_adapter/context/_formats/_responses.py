"""OpenAI's Responses items."""

from __future__ import annotations

from typing import Any

from agent_adapter import File, Image, Message

from . import _fields as f
from ._base import MessageFormat

_ROLES = ("system", "developer", "user", "assistant")
_BLOCKS = {"input_text", "input_image", "input_file", "input_audio", "output_text", "refusal"}


class ResponsesFormat(MessageFormat[Any]):
    def recognises(self, native: object, /) -> bool:
        if not f.is_from(native, "openai."):
            return False
        kind, role, content = (f.get(native, name) for name in ("type", "role", "content"))
        if kind in (None, "message"):
            is_chat = content is None or f.get(native, "tool_calls")
            return role in _ROLES and not is_chat and f.types_in(content) <= _BLOCKS
        return isinstance(kind, str) and (kind == "reasoning" or content is None)

    def read(self, native: Any, /) -> list[Message]:
        if role := f.get(native, "role"):
            return [f.message(role, f.get(native, "content"), _piece)]
        call_id = _call_id(native)
        if _is_result(native):
            output = f.get(native, "output")
            content = output if isinstance(output, str | list) else ""
            return [f.message("tool", content, _piece, tool_call_id=call_id)]
        if not call_id:  # reasoning, or a tool that the provider ran
            return [Message(role="assistant")]
        arguments = f.get(native, "arguments")
        if arguments is None:
            arguments = {"input": f.get(native, "input") or f.get(native, "action")}
        call = f.call(f.get(native, "name") or f.get(native, "type"), arguments, call_id)
        return [Message(role="assistant", tool_calls=(call,))]

    def write(self, message: Message, /) -> list[Any]:
        content: Any = f.with_placeholders(message.content, message.parts)
        if message.parts and message.role in ("user", "tool"):
            said = [{"type": "input_text", "text": message.content}] if message.content else []
            content = [*said, *map(_block, message.parts)]
        if message.role == "tool":
            call_id = message.tool_call_id
            return [{"type": "function_call_output", "call_id": call_id, "output": content}]
        # Without item ids, which would need the reasoning that they were made with.
        calls = [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": f.arguments_text(call),
            }
            for call in message.tool_calls
        ]
        item = {"type": "message", "role": message.role, "content": content}
        return [item, *calls] if content or not calls else calls

    def with_text(self, native: Any, index: int, text: str, /) -> Any:
        role = f.get(native, "role")
        name = "content" if role else "output"
        if not isinstance(f.get(native, name), str | list):
            return native
        new = {"type": "output_text" if role == "assistant" else "input_text"}
        return f.replaced(native, **{name: f.retexted(f.get(native, name), text, new, f.has_text)})

    def continues(self, previous: Any, native: Any, /) -> bool:
        return _is_from_model(previous) and _is_from_model(native)


def _is_result(item: Any) -> bool:
    return str(f.get(item, "type")).endswith(("_output", "_response"))


def _is_from_model(item: Any) -> bool:
    return f.get(item, "role") in (None, "assistant") and not _is_result(item)


def _call_id(item: Any) -> str:
    if f.get(item, "type") == "mcp_approval_request":
        return str(f.get(item, "id"))
    is_answer = f.get(item, "type") == "mcp_approval_response"
    return f.get(item, "approval_request_id" if is_answer else "call_id") or ""


def _piece(block: Any) -> f.Piece:
    if f.get(block, "type") in ("input_image", "input_file"):
        sources = (f.get(block, name) for name in ("image_url", "file_data", "file_url", "file_id"))
        return f.linked(next(filter(None, sources), None), f.get(block, "filename"))
    return f.get(block, "text") or f.get(block, "refusal") or ""


def _block(part: Image | File) -> f.Json:
    if f.is_image(part):
        return {"type": "input_image", "image_url": part.data_url, "detail": "auto"}
    return {"type": "input_file", "filename": f.file_name(part), "file_data": part.data_url}
