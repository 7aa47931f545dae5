"""Recognising the messages that record a decision about a call."""

from __future__ import annotations

import re
from collections.abc import Mapping

from agent_adapter import Message

_DECISIONS = ("approval-", "guardrail-blocked", "forbidden", "recovery-needs-decision")
# Frameworks prefix our error text, quote it again, or print it as a Python dict.
_ERROR = re.compile(r"""\{\\?["']error\\?["']: ?\{\\?["']kind\\?["']: ?\\?["']([a-z-]+)""")
_MARKER = re.compile("approval|confirmation", re.IGNORECASE)
_CONFIRMATION_TOOL = "adk_request_confirmation"
_HOLDERS = ("content", "contents", "parts", "items", "blocks", "function_call", "function_response")
_MAX_DEPTH = 5


def error_kind_in(text: str) -> str:
    """The kind of the executor's error that `text` opens with, if it does."""
    found = _ERROR.search(text, 0, 120)
    return found[1] if found else ""


def carries_approval_state(message: Message) -> bool:
    """Whether `message` is a denied, pending or blocked result, or has an approval item.

    Args:
        message: One message of the conversation.
    """
    if message.role == "tool":
        kinds = (message.error_kind, error_kind_in(message.content))
        if any(kind.startswith(_DECISIONS) for kind in kinds):
            return True
    return message.raw is not None and has_approval_marker(message.raw.items)


def has_approval_marker(native: object) -> bool:
    """Whether a message of any format has an item whose type is an approval or a confirmation.

    Args:
        native: A provider's or a framework's message.
    """
    return _is_marked(native, _MAX_DEPTH)


def _is_marked(item: object, depth: int) -> bool:
    if item is None or isinstance(item, str | bytes) or not depth:
        return False
    if isinstance(item, Message):
        return carries_approval_state(item)
    if isinstance(item, list | tuple):
        return any(_is_marked(member, depth) for member in item)
    # Not `getattr`: a framework's deprecated properties warn when they are read.
    fields = item if isinstance(item, Mapping) else _fields_of(item)
    labels = (type(item).__name__, fields.get("type"), fields.get("part_kind"))
    if any(isinstance(label, str) and _MARKER.search(label) for label in labels):
        return True
    if fields.get("name") == _CONFIRMATION_TOOL or fields.get("outcome") == "denied":
        return True
    holders = (*_HOLDERS, "functionCall", "functionResponse")
    return any(_is_marked(fields[name], depth - 1) for name in holders if name in fields)


def _fields_of(item: object) -> Mapping[str, object]:
    slots = getattr(type(item), "__slots__", ())
    own = getattr(item, "__dict__", None)
    return own or {name: getattr(item, name, None) for name in slots}
