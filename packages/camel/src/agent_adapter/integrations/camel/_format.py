"""CAMEL's memory records, for compression and conversion."""

from __future__ import annotations

from dataclasses import replace

from camel.memories import MemoryRecord
from camel.messages import BaseMessage, FunctionCallingMessage
from camel.types import OpenAIBackendRole, RoleType

from agent_adapter import Image, Message
from agent_adapter.context import MessageFormat, get_format


class CamelFormat(MessageFormat[MemoryRecord]):
    """Records, since a bare `BaseMessage` does not say in which role it is sent."""

    def recognises(self, native: object, /) -> bool:
        return isinstance(native, MemoryRecord)

    def read(self, native: MemoryRecord, /) -> list[Message]:
        (message,) = get_format("openai").read(native.to_openai_message())
        if message.role == "tool" and isinstance(native.message, FunctionCallingMessage):
            return [message.model_copy(update={"name": native.message.func_name or ""})]
        return [message]

    def write(self, message: Message, /) -> list[MemoryRecord]:
        images = [p for p in message.parts if message.role == "user" and isinstance(p, Image)]
        notes = [p.placeholder for p in message.parts if p not in images]
        text = " ".join([message.content, *(n for n in notes if n not in message.content)])
        if message.role == "tool":
            result = FunctionCallingMessage(
                "assistant",
                RoleType.ASSISTANT,
                None,
                "",
                func_name=message.name,
                result=text,
                tool_call_id=message.tool_call_id,
            )
            return [MemoryRecord(message=result, role_at_backend=OpenAIBackendRole.FUNCTION)]
        speaker = RoleType.USER if message.role == "user" else RoleType.ASSISTANT
        said = BaseMessage(message.role, speaker, None, text)
        said.image_list = [image.data_url for image in images] or None
        if message.tool_calls:
            said.meta_dict = {"tool_calls": get_format("openai").write(message)[0]["tool_calls"]}
        return [MemoryRecord(message=said, role_at_backend=OpenAIBackendRole(message.role))]

    def with_text(self, native: MemoryRecord, index: int, text: str, /) -> MemoryRecord:
        said = native.message
        is_result = native.role_at_backend == OpenAIBackendRole.FUNCTION
        if is_result and isinstance(said, FunctionCallingMessage):
            return native.model_copy(update={"message": replace(said, result=text)})
        return native.model_copy(update={"message": replace(said, content=text)})
