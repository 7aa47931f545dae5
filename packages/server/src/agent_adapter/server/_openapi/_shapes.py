"""The schemas of the server's own bodies."""

from __future__ import annotations

from typing import Any

from agent_adapter.inbox import STATES, DecisionBody, GrantBody, SettlementBody

from .._bodies import CallBody
from ._schemas import COMPONENTS, Schema

TEXT, NUMBER, FLAG, OBJECT = ({"type": kind} for kind in ("string", "number", "boolean", "object"))


def ref(name: str) -> Schema:
    return {"$ref": COMPONENTS + name}


def one_of(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _record(optional: dict[str, Any] | None = None, /, **required: Any) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": [*required]}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def call_body(arguments: Schema, is_required: bool) -> Schema:
    schema = CallBody.model_json_schema()
    schema["properties"]["arguments"] = arguments
    del schema["title"]
    return schema | ({"required": ["arguments"]} if is_required else {})


def call_result(result: Schema) -> Schema:
    ids = {"tool": TEXT, "run_id": TEXT, "call_id": TEXT}
    parts = {"parts": _list(ref("Media")), "edited_args": OBJECT}
    return _record(parts, status=one_of("ok"), **ids, cached=FLAG, result=result)


def shapes() -> dict[str, Schema]:
    ids = {"tool": TEXT, "run_id": TEXT, "call_id": TEXT}
    faults = _list(_record(field=TEXT, message=TEXT))
    decision = _record(
        {"edited_args": OBJECT, "edited_text": TEXT, "grant_id": TEXT},
        approved=FLAG,
        reason=TEXT,
        decided_by=TEXT,
        decided_at=NUMBER,
    )
    answer = DecisionBody.model_json_schema(ref_template=COMPONENTS + "{model}")
    del answer["$defs"]
    question = {"question": _record(text=TEXT, answer_schema=OBJECT)}
    settlement: Schema = SettlementBody.model_json_schema() | {
        "minProperties": 1,
        "maxProperties": 1,
    }
    settlement["properties"]["rerun"] |= {"enum": [True], "default": True}
    return {
        "Problem": _record(
            {**ids, "approval_id": TEXT, "errors": faults, "in_doubt": FLAG, "edited_args": OBJECT},
            type=TEXT,
            title=TEXT,
            status={"type": "integer"},
            detail=TEXT,
            kind=TEXT,
            retryable=FLAG,
        ),
        "Status": _record(status=TEXT),
        "Media": _record(type=one_of("image", "file"), media_type=TEXT, name=TEXT, data=TEXT),
        "Result": call_result({}),
        "Pending": _record(question, status=one_of("pending"), **ids, approval_id=TEXT),
        "Tool": _record(
            name=TEXT,
            description=TEXT,
            input_schema=OBJECT,
            output_schema=OBJECT,
            may_need_approval=FLAG,
            effects=_or_null(one_of("read", "write", "destructive")),
            idempotent=_or_null(FLAG),
            tags=_list(TEXT),
        ),
        "Tools": _record(tools=_list(ref("Tool"))),
        "Decision": answer,
        "GrantBody": GrantBody.model_json_schema(),
        "Grant": _record(
            id=TEXT, tool=TEXT, caller=TEXT, terms=TEXT, granted_by=TEXT, expires_at=NUMBER
        ),
        "Grants": _record(grants=_list(ref("Grant"))),
        "Settlement": settlement,
        "Approval": _record(
            {
                "arguments": OBJECT,
                "arguments_text": TEXT,
                "settled_by": TEXT,
                "original_text": TEXT,
                "revision": {"type": "integer"},
                "approvers": _list(TEXT),
                "has_voted": FLAG,
                "grant": ref("Grant"),
                "grant_error": TEXT,
                **question,
                "decision": decision,
                "result": {},
                "error": _record(kind=TEXT, message=TEXT),
            },
            approval_id=TEXT,
            status=one_of("pending", "approved", "denied"),
            state=one_of(*STATES),
            kind=one_of("tool", "node", "question"),
            **ids,
            requested_by=TEXT,
            summary=TEXT,
            edited=FLAG,
            hint=TEXT,
            created_at=NUMBER,
            expires_at=_or_null(NUMBER),
            can_decide=FLAG,
            can_settle=FLAG,
            votes=_list(_record(decided_by=TEXT, reason=TEXT, decided_at=NUMBER)),
        ),
        "Approvals": _record(approvals=_list(ref("Approval")), more=FLAG, next=_or_null(TEXT)),
        "Context": _record(
            conversation=_list(_record(role=TEXT, text=TEXT)), similar=OBJECT, grants=OBJECT
        ),
        "Reviewer": _record(id=TEXT, is_reviewer=FLAG, sign_out_url=TEXT),
        "Ledger": _record(
            run_id=TEXT,
            total_usd=NUMBER,
            entries=_list(_record(call_id=TEXT, kind=TEXT, model=TEXT, cost_usd=_or_null(NUMBER))),
        ),
    }
