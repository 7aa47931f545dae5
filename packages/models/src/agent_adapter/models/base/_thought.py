"""Keeping the `<think>` block that opens a reply out of its text."""

from __future__ import annotations

import re

from agent_adapter.authoring.models import without_thinking

_OPEN, _CLOSE = "<think>", "</think>"
_CLOSING_LINE = re.compile(rf"^{_CLOSE}$", re.MULTILINE)


def without_leading_thought(text: str) -> str:
    """The answer in `text`. One that only mentions the tags stays whole.

    Args:
        text: The reply's text.
    """
    if text.lstrip().startswith(_OPEN):
        return text.partition(_CLOSE)[2].lstrip()
    # The chat template opened the block.
    if (end := _CLOSING_LINE.search(text)) and _OPEN not in text[: end.start()]:
        return text if without_thinking(text) == text.lstrip() else text[end.end() :].lstrip()
    return text


class LeadingThought:
    """Tells the pieces of a stream that belong to an opening `<think>` block from the answer."""

    def __init__(self) -> None:
        self._held = ""
        self._state = "start"

    def split(self, piece: str) -> tuple[str, str]:
        """The thought and the answer that can be shown now that `piece` has come.

        Args:
            piece: More of the reply's text.
        """
        if self._state == "answer":
            return "", piece
        text, thought, self._held = self._held + piece, "", ""
        if self._state == "start":
            if _OPEN.startswith(text.lstrip()):
                self._held = text
                return "", ""
            self._state = "answer"
            if text.lstrip().startswith(_OPEN):
                self._state, text = "thought", text.partition(_OPEN)[2]
        if self._state == "thought":
            if _CLOSE not in text:
                self._held = text[-len(_CLOSE) :]
                return text[: -len(_CLOSE)], ""
            self._state, (thought, _, text) = "gap", text.partition(_CLOSE)
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "answer"
        return thought, text
