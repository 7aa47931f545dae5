"""The question in an interrupt and the signed answer to it. Checkpoints keep both."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping
from typing import Any

from agent_adapter import ApprovalDecision
from agent_adapter.approval import ApprovalRecord
from agent_adapter.errors import ToolUsageError

VERSION = 1
_TYPE = "agent_adapter.approval"
_ALWAYS_SAID = ("approved", "edited_args", "reason", "decided_by", "decided_at")
_SIGNED = ("version", "approval_id", "digest", "decision")
_IGNORED = "the last resume value did not decide this request: make one with the port's answer()"


def question(record: ApprovalRecord, *, is_repeat: bool, note: str = "") -> dict[str, Any]:
    request = record.request
    asked = {
        "type": _TYPE,
        "version": VERSION,
        "approval_id": request.approval_id,
        "digest": record.args_digest,
        "tool": request.tool,
        "arguments": request.shown_arguments,
        "hint": request.hint,
    }
    if request.revision:
        asked["revision"] = request.revision
    if request.question is not None:
        asked["question"] = request.question.model_dump(mode="json")
    return {**asked, "note": note or _IGNORED} if is_repeat else asked


def signed_answer(key: bytes, asked: object, decision: ApprovalDecision) -> dict[str, Any]:
    if not isinstance(asked, Mapping) or asked.get("type") != _TYPE:
        raise ToolUsageError(
            f"this interrupt is not an approval request: those have a value whose type is {_TYPE!r}"
        )
    if asked.get("version") != VERSION:
        raise ToolUsageError(
            f"this approval request has format version {asked.get('version')!r}, and this release "
            f"reads {VERSION}: upgrade Agent Adapter"
        )
    if decision.seen is None:
        decision = decision.copy_with(seen=asked.get("revision"))
    answer = {
        "version": VERSION,
        "approval_id": asked["approval_id"],
        "digest": asked["digest"],
        # As text, which no client or serialiser on the way will reformat.
        "decision": decision.model_dump_json(
            include={*_ALWAYS_SAID, *decision.model_dump(exclude_defaults=True)}
        ),
    }
    return {**answer, "signature": _signature(key, answer)}


def decision_in(answer: Mapping[str, Any]) -> ApprovalDecision:
    """Only for the revision that was shown: LangGraph replays an answer after a later edit."""
    decision = ApprovalDecision.model_validate_json(answer["decision"])
    return decision.copy_with(seen=decision.seen or 0)


def is_signed(key: bytes, value: Any) -> bool:
    if not isinstance(value, Mapping) or value.get("version") != VERSION:
        return False
    texts = [value.get(name) for name in (*_SIGNED[1:], "signature")]
    if not all(isinstance(text, str) for text in texts) or not value["signature"].isascii():
        return False
    return hmac.compare_digest(value["signature"], _signature(key, value))


def _signature(key: bytes, answer: Mapping[str, Any]) -> str:
    signed = json.dumps([_TYPE, *(answer[name] for name in _SIGNED)], default=str)
    return hmac.new(key, signed.encode(), "sha256").hexdigest()
