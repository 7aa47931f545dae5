"""A parked request as an elicitation, and the client's reply as a decision."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agent_adapter.approval import ApprovalDecision, ApprovalRequest
from agent_adapter.authoring import printable, to_text

from ._results import Wire

_SCALARS = ("string", "number", "integer", "boolean")
_KEYWORDS = (
    *("type", "title", "description", "default", "enum"),
    *("minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems"),
)
_FORMATS = ("email", "uri", "date", "date-time")
_WHOLE = "answer"
DECLINED = ApprovalDecision(approved=False, reason="the client's user declined")


def elicitation(request: ApprovalRequest) -> Wire:
    """What asks the client's user to approve a call, or to answer its tool's question."""
    if (question := request.question) is not None:
        message, (fields, required) = question.text, _fields(question.answer_schema)
        properties = {
            name: _flat(field, question.answer_schema) or _as_json(field)
            for name, field in fields.items()
        }
    else:
        hint = f" ({printable(request.hint)})" if request.hint else ""
        message = f"Run {request.tool} with {printable(to_text(request.shown_arguments))}?{hint}"
        properties = {"approve": {"type": "boolean", "title": "Approve", "default": False}}
        required = ["approve"]
    schema = {"type": "object", "properties": properties, "required": required}
    params = {"mode": "form", "message": message, "requestedSchema": schema}
    return {"method": "elicitation/create", "params": params}


def is_yes(reply: object) -> bool:
    return (_content(reply) or {}).get("approve") is True


def decision_in(reply: object, request: ApprovalRequest) -> ApprovalDecision:
    if request.question is None:
        return ApprovalDecision(approved=True) if is_yes(reply) else DECLINED
    if (content := _content(reply)) is None:
        return DECLINED
    schema, answer = request.question.answer_schema, dict(content)
    for name, field in _fields(schema)[0].items():
        if _flat(field, schema) is None and isinstance(text := answer.get(name), str):
            with suppress(ValueError):  # left as text, it is refused as not fitting
                answer[name] = json.loads(text)
    return ApprovalDecision(
        approved=True, answer=answer if "properties" in schema else answer.get(_WHOLE)
    )


def _content(reply: object) -> Mapping[str, Any] | None:
    if not isinstance(reply, Mapping) or reply.get("action") != "accept":
        return None
    return content if isinstance(content := reply.get("content"), Mapping) else {}


def _fields(schema: Wire) -> tuple[Wire, list[str]]:
    if "properties" in schema:
        return schema["properties"], schema.get("required", [])
    return {_WHOLE: schema}, [_WHOLE]


def _flat(field: Wire, root: Wire) -> Wire | None:
    """`field` as a form can show it: a scalar, or a choice of several texts. None if it can't."""
    choices = [choice for choice in field.get("anyOf", ()) if choice.get("type") != "null"]
    field = choices[0] | field if len(choices) == 1 else field
    field = root.get("$defs", {}).get(field.get("$ref", "").rpartition("/")[2], {}) | field
    flat = {name: field[name] for name in _KEYWORDS if field.get(name) is not None}
    if field.get("type") == "array":
        items = _flat(field.get("items", {}), root) or {}
        is_choice = items.get("type") == "string" and "enum" in items
        return flat | {"items": {"type": "string", "enum": items["enum"]}} if is_choice else None
    if field.get("type") != "string":
        flat.pop("enum", None)
    flat |= {"format": field["format"]} if field.get("format") in _FORMATS else {}
    return flat if field.get("type") in _SCALARS else None


def _as_json(field: Wire) -> Wire:
    about = f"{field.get('description', '')} Write it as JSON.".strip()
    return {"type": "string", "description": about}
