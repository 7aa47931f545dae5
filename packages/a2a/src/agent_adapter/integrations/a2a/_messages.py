"""Reading what a client sent."""

from __future__ import annotations

from typing import Any

from a2a.types import Message

from agent_adapter.approval import ApprovalDecision
from agent_adapter.integrations.base.serving import RequestRefused, decode_json

from ._card import HOW_TO_CALL
from ._parts import data_of, is_exact


def objects_in(message: Message, max_bytes: int) -> list[dict[str, Any]]:
    """The JSON objects of a message, from data parts and from text."""
    found = []
    for part in message.parts:
        if part.ByteSize() > max_bytes:
            large = f"a part is larger than the limit of {max_bytes} bytes (max_data_bytes)"
            raise RequestRefused(large, kind="payload-too-large")
        if part.HasField("data"):
            found.append(data := data_of(part))
            if not is_exact(data, depth=100):
                raise RequestRefused(
                    "a data part rounds numbers from 2**53 up; send the same JSON as a text part"
                )
        elif part.text.lstrip().startswith("{"):
            found.append(decode_json(part.text))
    return [data for data in found if isinstance(data, dict)]


def call_in(message: Message, max_bytes: int) -> tuple[str, Any]:
    calls = [data for data in objects_in(message, max_bytes) if "tool" in data]
    if len(calls) != 1 or not isinstance(calls[0]["tool"], str):
        raise RequestRefused(f"this agent runs one tool for each task: {HOW_TO_CALL}")
    if calls[0].keys() - {"tool", "arguments"}:
        raise RequestRefused(f"the call has keys besides 'tool' and 'arguments': {HOW_TO_CALL}")
    return calls[0]["tool"], calls[0].get("arguments")


def decision_in(message: Message, max_bytes: int) -> ApprovalDecision | None:
    """A yes, a no or the answer to a question; None for a message that is none of these."""
    try:
        said = [data for data in objects_in(message, max_bytes) if {"approve", "answer"} & {*data}]
    except RequestRefused:
        return None
    if len(said) != 1 or not isinstance(approved := said[0].get("approve", True), bool):
        return None
    if approved and "approve" not in said[0] and said[0]["answer"] is None:
        return None
    reason = "" if approved else "the client declined"
    return ApprovalDecision(approved=approved, reason=reason, answer=said[0].get("answer"))
