"""Checking what a client sends."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ag_ui.core import RunAgentInput
from pydantic import ValidationError

from agent_adapter.integrations.base.serving import MAX_BODY_BYTES, RequestRefused, decode_json

MAX_ID_LENGTH = 256
MAX_RESUMES = 256
_FAULTS_SHOWN = 5


class AGUIInputInvalid(RequestRefused):
    """A request is not a `RunAgentInput` within the limits.

    Args:
        message: What is wrong with it.
        status: The HTTP status to answer with.
    """

    kind = "ag-ui-input-invalid"

    def __init__(self, message: str = "", *, status: int = 400) -> None:
        super().__init__(message, status=status, kind=self.kind)


def parse_input(
    body: bytes | str | Mapping[str, Any] | RunAgentInput, *, max_bytes: int = MAX_BODY_BYTES
) -> RunAgentInput:
    """Return the `RunAgentInput` in a request.

    Args:
        body: The request's bytes or its data.
        max_bytes: The largest request.

    Raises:
        AGUIInputInvalid: It is too large, or is not a `RunAgentInput`.
    """
    if len(raw := _as_bytes(body)) > max_bytes:
        large = f"the input is larger than the limit of {max_bytes} bytes (max_bytes)"
        raise AGUIInputInvalid(large, status=413)
    try:
        run_input = RunAgentInput.model_validate(decode_json(raw))
    except RequestRefused as refusal:
        problem = str(refusal)
    except ValidationError as error:
        faults = "; ".join(map(_described, error.errors()[:_FAULTS_SHOWN]))
        problem = f"the body is not a RunAgentInput: {faults}"
    else:
        if not (problem := _beyond_the_schema(run_input)):
            return run_input
    raise AGUIInputInvalid(problem)


def _as_bytes(body: Any) -> bytes:
    if isinstance(body, bytes):
        return body
    try:
        if isinstance(body, RunAgentInput):
            body = body.model_dump_json(by_alias=True)
        elif not isinstance(body, str):
            body = json.dumps(dict(body), ensure_ascii=False, separators=(",", ":"))
    except (RecursionError, TypeError, ValueError):
        raise AGUIInputInvalid("the input must be an object of JSON values") from None
    return str(body).encode("utf-8", "surrogatepass")


def _described(fault: Any) -> str:
    # Pydantic's own message for a union repeats the value.
    said = "has an unknown role or type" if fault["type"] == "union_tag_invalid" else fault["msg"]
    return f"{'.'.join(map(str, fault['loc']))[:100] or 'the top'}: {said}"


def _beyond_the_schema(run_input: RunAgentInput) -> str:
    for name, value in {"threadId": run_input.thread_id, "runId": run_input.run_id}.items():
        if not (0 < len(value) <= MAX_ID_LENGTH and value.isprintable()):
            return f"{name} must have 1 to {MAX_ID_LENGTH} printable characters"
    answered = [entry.interrupt_id for entry in run_input.resume or ()]
    if len(answered) > MAX_RESUMES or len(set(answered)) < len(answered):
        return f"resume answers at most {MAX_RESUMES} interrupts, and each of them once"
    return ""
