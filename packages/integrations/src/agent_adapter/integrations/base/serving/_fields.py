"""The fields of a request's body, path and query."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ._refusal import RequestRefused

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$"
M = TypeVar("M", bound=BaseModel)


class RequestInvalid(RequestRefused):
    """A request has the wrong shape; `errors` has a `field` and a `message` for each fault.

    Args:
        *faults: Each field's name, with what is wrong with it.
    """

    _details = ("errors",)

    def __init__(self, *faults: tuple[str, str]) -> None:
        self.errors = [{"field": field, "message": message} for field, message in faults]
        listed = "; ".join(f"{field}: {message}" for field, message in faults)
        super().__init__(f"invalid request: {listed}", status=422, kind="request-invalid")


def body_as(model: type[M], body: Any) -> M:
    """Validate a decoded body.

    Args:
        model: The pydantic model that it must fit.
        body: What `decode_json` gave.

    Raises:
        RequestInvalid: It does not fit.
    """
    try:
        return model.model_validate(body)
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
    raise RequestInvalid(*faults)


def matching(name: str, text: str, pattern: str) -> str:
    """Return a field's text if it matches a pattern.

    Args:
        name: The field's name, for the error.
        text: What the request has in that field.
        pattern: A regular expression for the whole text.

    Raises:
        RequestInvalid: It does not match.
    """
    if not re.fullmatch(pattern, text):
        raise RequestInvalid((name, f"must match {pattern}"))
    return text


def whole_number(name: str, text: str, lowest: int, highest: int) -> int:
    """Return a field's text as a number.

    Args:
        name: The field's name, for the error.
        text: What the request has in that field.
        lowest: The least that is allowed.
        highest: The most that is allowed.

    Raises:
        RequestInvalid: It is not a whole number within those bounds.
    """
    if not (re.fullmatch(r"[0-9]{1,16}", text) and lowest <= int(text) <= highest):
        raise RequestInvalid((name, f"must be a whole number from {lowest} to {highest}"))
    return int(text)


def choice(name: str, text: str, *choices: str) -> str:
    """Return a field's text if it is one of some choices.

    Args:
        name: The field's name, for the error.
        text: What the request has in that field.
        *choices: What is allowed.

    Raises:
        RequestInvalid: It is none of them.
    """
    if text not in choices:
        raise RequestInvalid((name, f"must be one of {', '.join(choices)}"))
    return text
