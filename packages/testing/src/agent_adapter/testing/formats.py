"""The tests that every message format passes. They need the `context` extra."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, ClassVar

from agent_adapter import Message, MissingDependency, ToolCall

from ._model import ScriptedModel

try:
    from agent_adapter import context
except ImportError as error:
    raise MissingDependency.for_extra("context", "FormatContract") from error

__all__ = ["FormatContract"]

_DENIED = '{"error": {"kind": "approval-denied", "message": "not this one"}}'
_LAST = "And what happens now?"


def _long(label: str) -> str:
    return f"{label}: " + " ".join(["and so on"] * 40)


def _round(text: str, **results: str) -> Iterator[Message]:
    calls = [ToolCall(name=name, arguments={"order": 7}, id=f"call_{name}") for name in results]
    yield Message(role="assistant", content=text, tool_calls=tuple(calls))
    for call in calls:
        yield Message(role="tool", content=results[call.name], tool_call_id=call.id, name=call.name)


def _steps(cut: int) -> list[context.CompressionStep]:
    model = ScriptedModel(lambda _: "In short.")
    scorer = context.MyScorer(lambda _, texts: [len(text) % 7 / 7 for text in texts])
    return [
        context.RemoveOldMessages(keep_first=0, keep_last=cut),
        context.RemoveOldMessages(keep_first=cut, keep_last=0),
        context.RemoveDuplicates(),
        context.KeepMostRelevant(scorer, keep_count=cut),
        context.CutLongMessages(max_tokens_per_message=20 + cut),
        context.ShrinkToolResults(older_than_turns=cut, bigger_than_tokens=30),
        context.Summarize(model, keep_recent_messages=cut),
        context.SummarizeLongMessage(model, bigger_than_tokens=30),
        context.MyOwnStep(lambda messages: messages[cut:]),
        context.MyOwnStep(lambda messages: messages[:cut] + messages[cut + 1 :]),
    ]


def _said(messages: Sequence[Message]) -> list[Any]:
    return [
        (m.role, m.content, m.tool_call_id, [(c.id, c.name, c.arguments) for c in m.tool_calls])
        for m in messages
    ]


class FormatContract:
    """Subclass it as `Test...`, and set `format` to the name of your entry point."""

    format: ClassVar[str]
    has_system_messages: ClassVar[bool] = True
    """False for a library that keeps the system prompt outside its list of messages."""

    def conversation(self) -> list[Message]:
        """What the tests write in the format: parallel calls, a denial and a repeat."""
        system = [Message(role="system", content=_long("Be brief"))]
        return [
            *(system if self.has_system_messages else []),
            Message(role="user", content=_long("Où est ma commande")),
            *_round("Let me look.", find=_long("Found"), track=_long("On its way")),
            Message(role="assistant", content=_long("It is late")),
            Message(role="user", content=_long("Refund it")),
            *_round("", refund=_DENIED),
            Message(role="assistant", content=_long("It is late")),
            Message(role="user", content=_LAST),
            *_round("", notify=_long("Sent")),
        ]

    def _natives(self) -> list[Any]:
        return context.convert(self.conversation(), to=self.format)

    def _read(self, natives: list[Any]) -> list[Message]:
        return context.convert(natives, to="messages", format=self.format)

    def _compress(self, natives: list[Any], *steps: Any, **options: Any) -> list[Any]:
        policy = context.CompressionPolicy(shrink_to_tokens=1, steps=steps, on_step_error="raise")
        return context.compress_for_sync(natives, policy, **{"format": self.format, **options})[0]

    def test_a_conversation_survives_the_round_trip(self) -> None:
        assert _said(self._read(self._natives())) == _said(self.conversation())

    def test_a_conversation_survives_a_trip_through_each_provider(self) -> None:
        for provider in ("openai", "openai_responses", "anthropic", "gemini"):
            there = context.convert(self._natives(), to=provider, format=self.format)
            back = context.convert(there, to=self.format, format=provider)
            assert _said(self._read(back)) == _said(self.conversation()), provider

    def test_the_format_is_detected(self) -> None:
        detected = context.convert(self._natives(), to="messages")
        assert _said(detected) == _said(self.conversation())

    def test_other_things_are_not_recognised(self) -> None:
        format = context.get_format(self.format)
        assert not any(map(format.recognises, (object(), None, 7, {"colour": "red"})))

    def test_a_short_conversation_comes_back_as_the_same_objects(self) -> None:
        natives, policy = self._natives(), context.CompressionPolicy(shrink_to_tokens=100_000)
        result, _ = context.compress_for_sync(natives, policy, format=self.format)
        assert list(map(id, result)) == list(map(id, natives))

    def test_what_stays_after_a_removal_is_the_same_objects(self) -> None:
        natives = self._natives()
        result = self._compress(natives, context.RemoveOldMessages(keep_last=1))
        assert len(result) < len(natives)
        assert set(map(id, result)) <= set(map(id, natives))

    def test_an_edit_changes_one_text_in_one_native_message(self) -> None:
        natives = self._natives()
        for index, message in enumerate(self.conversation()):
            if message.role == "system" or message.content in ("", _DENIED, _LAST):
                continue

            def edit(messages: list[Message], text: str = message.content) -> list[Message]:
                places = [n for n, m in enumerate(messages) if m.content == text]
                for place in places:
                    messages[place] = messages[place].model_copy(update={"content": "Edited"})
                return messages

            expected = edit(self.conversation())
            result = self._compress(natives, context.MyOwnStep(edit))
            assert _said(self._read(result)) == _said(expected), index
            changed = sum(new is not old for new, old in zip(result, natives, strict=True))
            assert changed == sum(m.content == "Edited" for m in expected), index

    def test_a_pinned_message_stays(self) -> None:
        natives = self._natives()
        step = context.RemoveOldMessages(keep_first=0, keep_last=0)
        for index, native in enumerate(natives):
            assert id(native) in map(id, self._compress(natives, step, pinned=[index])), index

    def test_every_step_at_every_cut_leaves_a_valid_conversation_and_its_input(self) -> None:
        natives, conversation = self._natives(), self.conversation()
        snapshot = deepcopy(natives)
        protected = {m.content for m in conversation if m.role == "system"} | {_DENIED, _LAST}
        for cut in range(len(conversation) + 1):
            for step in _steps(cut):
                result = self._read(self._compress(natives, step))
                assert protected <= {message.content for message in result}, step
                waiting: list[str] = []
                for message in result:
                    if message.role == "tool":
                        assert waiting[:1] == [message.tool_call_id], step
                        waiting.pop(0)
                    else:
                        assert not waiting, step
                        waiting = [call.id for call in message.tool_calls]
                assert not waiting, step
        assert _said(self._read(natives)) == _said(conversation)
        # Some libraries compare messages by identity, and a copy of those is never equal.
        assert snapshot != deepcopy(snapshot) or natives == snapshot
