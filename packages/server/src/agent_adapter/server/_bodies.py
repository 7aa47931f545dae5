"""What clients send for a call."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from agent_adapter.integrations.base.serving import ID_PATTERN, RequestRefused, body_as, decode_json

from ._messages import JSON, RequestInfo

KEY_PATTERN = r"^[!-~]{1,255}$"
MAX_NUMBER = 2**53 - 1
_Id = Annotated[str, Field(pattern=ID_PATTERN)]


class CallBody(BaseModel):
    """A call of a tool."""

    model_config = ConfigDict(extra="forbid", strict=True)

    arguments: dict[str, Any] = {}
    run_id: _Id | None = Field(None, description="The run to go on in; by default, a new one.")
    thread_id: _Id | None = None


def require_json(request: RequestInfo) -> None:
    # A page of another site can post a form or plain text without asking the server first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        message = f"send the body as JSON, with `Content-Type: {JSON}`"
        raise RequestRefused(message, status=415, kind="unsupported-media-type")


def call_in(request: RequestInfo, body: bytes) -> CallBody:
    if body:
        require_json(request)
    return body_as(CallBody, _decoded(body) if body else {})


def _decoded(body: bytes) -> Any:
    """Quicker than `decode_json`, whose checks of depth and numbers the executor makes too."""
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError:
        pass
    return decode_json(body)
