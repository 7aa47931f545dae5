"""The response for a call's outcome."""

from __future__ import annotations

from typing import Any

from agent_adapter import ToolResult
from agent_adapter.authoring import to_jsonable

from ._messages import ServiceResponse
from ._problems import problem_response


def result_response(result: ToolResult, run_id: str) -> ServiceResponse:
    ids: dict[str, Any] = {"tool": result.name, "run_id": run_id, "call_id": result.call_id}
    if result.status == "pending":
        return ServiceResponse(202, {"status": "pending", **ids, "approval_id": result.approval_id})
    if result.edited is not None:
        ids["edited_args"] = to_jsonable(result.edited)
    if result.exception is not None:
        return problem_response(result.exception, **ids)
    body: dict[str, Any] = {"status": "ok", **ids, "cached": result.cached}
    body["result"] = to_jsonable(result.value)
    if parts := result.parts:
        body["parts"] = [part.model_dump(mode="json") for part in parts]
    return ServiceResponse(200, body)
