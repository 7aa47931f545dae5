"""The response for a call's outcome."""

from __future__ import annotations

from typing import Any

from agent_adapter import ToolResult
from agent_adapter.approval import Question
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import ApprovalPending

from ._messages import ServiceResponse
from ._problems import problem_response


def pending_response(
    ids: dict[str, Any], approval_id: str | None, question: Question | None
) -> ServiceResponse:
    asked = {} if question is None else {"question": to_jsonable(question)}
    return ServiceResponse(202, {"status": "pending", **ids, "approval_id": approval_id, **asked})


def result_response(result: ToolResult, run_id: str) -> ServiceResponse:
    ids: dict[str, Any] = {"tool": result.name, "run_id": run_id, "call_id": result.call_id}
    if result.status == "pending":
        error = result.exception
        asked = error.requests if isinstance(error, ApprovalPending) else ()
        question = next((r.question for r in asked if r.approval_id == result.approval_id), None)
        return pending_response(ids, result.approval_id, question)
    if result.edited is not None:
        ids["edited_args"] = to_jsonable(result.edited)
    if result.exception is not None:
        return problem_response(result.exception, **ids)
    body: dict[str, Any] = {"status": "ok", **ids, "cached": result.cached}
    body["result"] = to_jsonable(result.value)
    if parts := result.parts:
        body["parts"] = [part.model_dump(mode="json") for part in parts]
    return ServiceResponse(200, body)
