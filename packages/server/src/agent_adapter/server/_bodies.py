"""What clients send: bodies and parameters."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from agent_adapter.integrations.base.serving import RequestRefused, decode_json

from ._messages import JSON, RequestInfo

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"
KEY_PATTERN = r"^[!-~]{1,255}$"
MAX_NUMBER = 2**53 - 1
_Id = Annotated[str, Field(pattern=ID_PATTERN)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class CallBody(_Body):
    """A call of a tool."""

    arguments: dict[str, Any] = {}
    run_id: _Id | None = Field(None, description="The run to go on in; by default, a new one.")
    thread_id: _Id | None = None


class DecisionBody(_Body):
    """A reviewer's answer."""

    approved: bool
    edited_args: dict[str, Any] | None = Field(
        None, description="Replaces all the arguments; a value left as *** keeps its original."
    )
    reason: str = Field("", max_length=2000)


class SettlementBody(_Body):
    """What became of a call in doubt: give exactly one of these."""

    value: Any = Field(None, description="It worked, and gave this.")
    error: str = Field("", max_length=2000, description="It failed, and its caller is told this.")
    rerun: bool = Field(False, description="It had no effect, and may run again.")


B = TypeVar("B", bound=_Body)


class Invalid(RequestRefused):
    """A request has the wrong shape; `errors` has a `field` and a `message` for each fault."""

    _details = ("errors",)

    def __init__(self, *faults: tuple[str, str]) -> None:
        self.errors = [{"field": field, "message": message} for field, message in faults]
        listed = "; ".join(f"{field}: {message}" for field, message in faults)
        super().__init__(f"invalid request: {listed}", status=422, kind="request-invalid")


def require_json(request: RequestInfo) -> None:
    # A page of another site can post a form or plain text without asking the server first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        message = f"send the body as JSON, with `Content-Type: {JSON}`"
        raise RequestRefused(message, status=415, kind="unsupported-media-type")


def decode_call(body: bytes) -> Any:
    """Quicker than `decode_json`, whose checks of depth and numbers the executor makes too."""
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError:
        pass
    return decode_json(body)


def parse(
    model: type[B], request: RequestInfo, body: bytes, decode: Callable[[bytes], Any] = decode_json
) -> B:
    if body:
        require_json(request)
    try:
        return model.model_validate(decode(body) if body else {})
    except ValidationError as error:
        unknown = f"unknown field; the body takes {', '.join(model.model_fields)}"
        wording = {"extra_forbidden": unknown, "model_type": "must be a JSON object"}
        faults = [
            (
                ".".join(map(str, fault["loc"]))[:80] or "body",
                wording.get(fault["type"], fault["msg"]),
            )
            for fault in error.errors()[:20]
        ]
    raise Invalid(*faults)


def matching(name: str, value: str, pattern: str) -> str:
    if not re.fullmatch(pattern, value):
        raise Invalid((name, f"must match {pattern}"))
    return value


def number(name: str, text: str, lowest: int, highest: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,16}", text) and lowest <= int(text) <= highest):
        raise Invalid((name, f"must be a whole number from {lowest} to {highest}"))
    return int(text)


def choice(name: str, text: str, *choices: str) -> str:
    if text not in choices:
        raise Invalid((name, f"must be one of {', '.join(choices)}"))
    return text
