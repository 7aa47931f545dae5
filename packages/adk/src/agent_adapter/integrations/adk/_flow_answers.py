"""A paused flow's requests for input, and the signed answers to them."""

from __future__ import annotations

import hmac
import json
import secrets
from collections.abc import Mapping

from google.adk.events.request_input import RequestInput
from google.genai import types

from agent_adapter import ApprovalDecision, ApprovalRequest
from agent_adapter.authoring import checks_types
from agent_adapter.errors import ToolUsageError

VERSION = 1
REQUEST_INPUT = "adk_request_input"
_TYPE = "agent_adapter.flow_approval"
_PROCESS_KEY = secrets.token_bytes(32)


def question(request: ApprovalRequest, error: str) -> RequestInput:
    payload = {
        "type": _TYPE,
        "version": VERSION,
        "approval_id": request.approval_id,
        "kind": request.kind,
        "tool": request.tool,
        "arguments": request.shown_arguments,
        "hint": request.hint,
        **({"error": error} if error else {}),
    }
    message = f"Approve {request.tool}?"
    return RequestInput(
        interrupt_id=request.approval_id, message=message, payload=payload, response_schema=None
    )


@checks_types
def resume_message(
    interrupt_id: str, decision: ApprovalDecision | bool | None, *, key: bytes | None = None
) -> types.Content:
    """The message that answers one request of a paused flow.

    Args:
        interrupt_id: The request's id, which is also its `approval_id`.
        decision: The reviewer's answer; None uses the decision in the approval store.
        key: The flow's `checkpoint_key`, if another process will run this message.

    Raises:
        ToolUsageError: The decision or the id has the wrong type.
    """
    if isinstance(decision, bool):
        decision = ApprovalDecision(approved=decision)
    if not isinstance(decision, ApprovalDecision | None):
        got = type(decision).__name__
        raise ToolUsageError(f"a decision is True, False or an ApprovalDecision, got {got}")
    if not isinstance(interrupt_id, str) or not interrupt_id:
        raise ToolUsageError("interrupt_id is the request's id, such as result.pending.approval_id")
    body: dict[str, object] = {"version": VERSION}
    if decision is not None:
        text = decision.model_dump_json()  # which nothing on the way will reformat
        body |= {"decision": text, "signature": _signature(key or _PROCESS_KEY, interrupt_id, text)}
    response = types.FunctionResponse(id=interrupt_id, name=REQUEST_INPUT, response=body)
    return types.Content(role="user", parts=[types.Part(function_response=response)])


def decision_in(response: object, interrupt_id: str, key: bytes | None) -> ApprovalDecision | None:
    """Any client of the agent can send a response, so only a signed one holds a decision."""
    if not isinstance(response, Mapping) or response.get("version") != VERSION:
        return None
    text, signature = response.get("decision"), response.get("signature")
    if not (isinstance(text, str) and isinstance(signature, str) and signature.isascii()):
        return None
    expected = (_signature(known, interrupt_id, text) for known in (_PROCESS_KEY, key) if known)
    if not any(hmac.compare_digest(signature, one) for one in expected):
        return None
    return ApprovalDecision.model_validate_json(text)


def _signature(key: bytes, interrupt_id: str, decision: str) -> str:
    signed = json.dumps([_TYPE, VERSION, interrupt_id, decision])
    return hmac.digest(key, signed.encode(), "sha256").hex()
