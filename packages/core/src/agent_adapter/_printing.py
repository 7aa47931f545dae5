"""Showing other people's text on a terminal or in a log line."""

from __future__ import annotations


def printable(text: str) -> str:
    """`text` on one line, with control codes and invisible characters written as escapes.

    Args:
        text: Text from a user or a model that is to be shown in a terminal or a log.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
