"""The operations: one for each tool, and the server's own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from agent_adapter import Registry, ToolSpec
from agent_adapter.authoring import checks_types, to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.inbox import MAX_LISTED, STATUSES
from agent_adapter.integrations.base.serving import ID_PATTERN

from .._bodies import KEY_PATTERN, MAX_NUMBER
from .._messages import JSON
from .._problems import PROBLEM_MEDIA_TYPE
from .._runs import EVENT_STREAM
from ._schemas import Schema, as_components, in_3_0, mapped, result_schema, with_null_defaults
from ._shapes import FLAG, OBJECT, TEXT, call_body, call_result, one_of, ref, shapes

Dialect = Literal["3.1", "3.0"]
_VERSIONS = {"3.1": "3.1.0", "3.0": "3.0.3"}
_ID = {"type": "string", "pattern": ID_PATTERN}


@checks_types
def openapi_document(
    registry: Registry,
    *,
    title: str,
    version: str,
    server_url: str | None = None,
    dialect: Dialect = "3.1",
) -> dict[str, Any]:
    """OpenAPI for every tool of `registry` that targets `http`, and for the server's own routes.

    Args:
        registry: The tools.
        title: The API's title.
        version: The API's version.
        server_url: Where clients reach it.
        dialect: The version of OpenAPI to write: "3.1" or "3.0".

    Raises:
        ConfigError: The dialect is neither.
    """
    if dialect not in _VERSIONS:
        raise ConfigError(f"dialect must be '3.1' or '3.0', got {dialect!r}")
    return document_for(registry.for_target("http"), title, version, server_url, dialect, False)


def document_for(
    specs: Iterable[ToolSpec],
    title: str,
    version: str,
    server_url: str | None,
    dialect: str,
    is_anonymous: bool,
) -> dict[str, Any]:
    schemas, paths = shapes(), _own_paths()
    for spec in specs:
        name, arguments = spec.name, mapped(spec.parameters, with_null_defaults)
        schemas |= as_components(f"{name}.Arguments", {"additionalProperties": False} | arguments)
        schemas |= as_components(f"{name}.Value", result_schema(spec))
        is_required = bool(arguments.get("required"))
        schemas[f"{name}.Call"] = call_body(ref(f"{name}.Arguments"), is_required)
        schemas[f"{name}.Result"] = call_result(ref(f"{name}.Value"))
        paths[f"/tools/{name}/call"] = {"post": _call(spec, is_required)}
    if dialect == "3.0":
        schemas = {name: mapped(schema, in_3_0) for name, schema in schemas.items()}
    document: dict[str, Any] = {
        "openapi": _VERSIONS[dialect],
        "info": {"title": title, "version": version},
        **({"servers": [{"url": server_url}]} if server_url else {}),
        "paths": paths,
        "components": {"schemas": schemas},
    }
    if not is_anonymous:
        document["security"] = [{"bearer": []}]
        document["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    plain: dict[str, Any] = to_jsonable(document)
    return plain


def _content(description: str, schema: Schema, media_type: str = JSON) -> Schema:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _parameter(name: str, place: str, schema: Schema) -> Schema:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def _operation(name: str, summary: str, ok: Schema, *parameters: Schema, media: str = JSON) -> Any:
    problem = _content("A problem; `kind` tells which.", ref("Problem"), PROBLEM_MEDIA_TYPE)
    responses = {"200": _content("Done.", ok, media), "default": problem}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "responses": responses,
    }


def _may_wait(operation: Schema) -> Schema:
    operation["responses"]["202"] = _content("The call waits for approval.", ref("Pending"))
    return operation


def _call(spec: ToolSpec, is_required: bool) -> Schema:
    key = _parameter("Idempotency-Key", "header", {"type": "string", "pattern": KEY_PATTERN})
    summary = spec.description.strip().partition("\n")[0]
    return _may_wait(_operation(spec.name, summary, ref(f"{spec.name}.Result"), key)) | {
        "description": spec.description,
        "tags": ["tools"],
        "requestBody": _content("The call.", ref(f"{spec.name}.Call")) | {"required": is_required},
    }


def _own_paths() -> dict[str, Any]:
    # No tool's name has a dot, so these operation ids cannot clash with theirs.
    run, approval = _parameter("run_id", "path", _ID), _parameter("approval_id", "path", _ID)
    filters = (
        _parameter("status", "query", one_of(*STATUSES)),
        _parameter("run_id", "query", _ID),
        _parameter("limit", "query", {"type": "integer", "minimum": 1, "maximum": MAX_LISTED}),
        _parameter("q", "query", TEXT | {"maxLength": 200}),
        *(_parameter(name, "query", TEXT) for name in ("tool", "caller", "state")),
        _parameter("order", "query", one_of("oldest", "newest")),
        _parameter("after", "query", TEXT | {"pattern": "^[0-9]{1,22}$"}),
        _parameter("brief", "query", FLAG),
    )
    position = {"type": "integer", "minimum": 0, "maximum": MAX_NUMBER}
    following = _parameter("follow", "query", FLAG), _parameter("Last-Event-ID", "header", position)
    dialect = _parameter("dialect", "query", one_of(*_VERSIONS))
    tool, public = _parameter("name", "path", TEXT), {"security": list[Any]()}
    reads = {
        "/tools": _operation("tools.list", "The tools that you may call.", ref("Tools")),
        "/tools/{name}": _operation("tools.get", "One of them.", ref("Tool"), tool),
        "/runs/{run_id}/events": _operation(
            "runs.events", "Replay and follow a run.", {}, run, *following, media=EVENT_STREAM
        ),
        "/runs/{run_id}/ledger": _operation("runs.ledger", "What a run cost.", ref("Ledger"), run),
        "/approvals": _operation(
            "approvals.list", "The calls that you made or may decide.", ref("Approvals"), *filters
        ),
        "/approvals/{approval_id}": _operation(
            "approvals.get", "One of them, and what became of it.", ref("Approval"), approval
        ),
        "/approvals/{approval_id}/context": _operation(
            "approvals.context", "What led to it, and calls like it.", ref("Context"), approval
        ),
        "/grants": _operation("grants.list", "The grants in force.", ref("Grants")),
        "/reviewer": _operation("approvals.reviewer", "Who is signed in.", ref("Reviewer")),
        "/openapi.json": _operation("server.openapi", "This document.", OBJECT, dialect),
        "/review": _operation("server.review", "The approver's page.", TEXT, media="text/html")
        | public,
        "/healthz": _operation("server.health", "Whether it is up.", ref("Status")) | public,
        "/readyz": _operation("server.ready", "Whether it takes calls.", ref("Status")) | public,
    }
    decide = _operation("approvals.decide", "Decide a call.", ref("Approval"), approval)
    decide["requestBody"] = _content("The decision.", ref("Decision")) | {"required": True}
    settle = _operation("approvals.settle", "Settle a call in doubt.", ref("Approval"), approval)
    settle["requestBody"] = _content("What became of it.", ref("Settlement")) | {"required": True}
    resume = _operation("approvals.resume", "Run your decided call.", ref("Result"), approval)
    grant = _parameter("grant_id", "path", _ID)
    revoke = _operation("grants.revoke", "End a grant.", ref("Status"), grant)
    return {path: {"get": operation} for path, operation in reads.items()} | {
        "/approvals/{approval_id}/decision": {"post": decide},
        "/approvals/{approval_id}/settle": {"post": settle},
        "/grants/{grant_id}/revoke": {"post": revoke},
        "/approvals/{approval_id}/resume": {"post": _may_wait(resume)},
    }
