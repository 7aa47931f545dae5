from dataclasses import dataclass, field, replace

from agent_adapter import Message, ToolCall
from agent_adapter.context import MessageFormat, convert


@dataclass
class Note:
    """The message type of some framework."""

    speaker: str
    text: str = ""
    calls: list = field(default_factory=list)  # (id, name, arguments)
    results: list = field(default_factory=list)  # (id, text)


class NoteFormat(MessageFormat[Note]):
    def recognises(self, native):
        return isinstance(native, Note)

    def read(self, native):
        if native.results:
            return [Message(role="tool", tool_call_id=i, content=t) for i, t in native.results]
        calls = [ToolCall(id=i, name=name, arguments=args) for i, name, args in native.calls]
        return [Message(role=native.speaker, content=native.text, tool_calls=calls)]

    def write(self, message):
        calls = [(call.id, call.name, call.arguments) for call in message.tool_calls]
        return [Note(message.role, message.content, calls)]

    def write_results(self, results):
        return [Note("tool", results=[(r.tool_call_id, r.content) for r in results])]

    def with_text(self, native, index, text):
        if not native.results:
            return replace(native, text=text)
        results = list(native.results)
        results[index] = (results[index][0], text)
        return replace(native, results=results)


print(convert([Note("user", "Hello")], format=NoteFormat(), to="gemini"))
