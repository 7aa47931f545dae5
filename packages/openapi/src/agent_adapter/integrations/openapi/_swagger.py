"""An operation of Swagger 2.0, as OpenAPI 3 would have it."""

from __future__ import annotations

from typing import Any

from ._bodies import FORM
from ._documents import Document, Fault, part

Node = dict[str, Any]
_MULTIPART = "multipart/form-data"
_NOT_OF_A_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


def upgraded(document: Document, path_item: Node, operation: Node) -> Node:
    """`operation` with its server and its body, and with all of its path item's parameters."""
    declared = {}
    for holder in (path_item, operation):
        for each in document.part(holder, "parameters", list):
            parameter = document.follow(each, "a parameter")
            location = part(parameter, "in", str)
            declared[location, "" if location == "body" else str(parameter.get("name"))] = parameter
    consumes, produces = (_types(document, operation, key) for key in ("consumes", "produces"))
    form = [parameter for (location, _), parameter in declared.items() if location == "formData"]
    others = [p for (location, _), p in declared.items() if location not in ("body", "formData")]
    result = {
        **operation,
        "parameters": list(map(_parameter, others)),
        "responses": {"200": {"content": dict.fromkeys(produces)}},
        "servers": _servers(document.root, operation),
    }
    if (body := declared.get(("body", ""))) is not None:
        if form:
            raise Fault("it has both a body and formData parameters")
        media = {"schema": body.get("schema")}
        result["requestBody"] = body | {
            "content": dict.fromkeys(consumes or ["application/json"], media)
        }
    elif form:
        result["requestBody"] = _form(form, consumes)
    return result


def _types(document: Document, operation: Node, key: str) -> list[str]:
    given = operation.get(key, document.root.get(key)) or []
    return list(map(str, given)) if isinstance(given, list) else [str(given)]


def _servers(root: Node, operation: Node) -> list[Node]:
    schemes = part(operation, "schemes", list) or part(root, "schemes", list)
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    host, base = part(root, "host", str), part(root, "basePath", str).strip("/")
    return [{"url": f"{scheme}://{host.rstrip('/')}/{base}" if host else ""}]


def _schema(parameter: Node) -> Node:
    own = {key: value for key, value in parameter.items() if key not in _NOT_OF_A_SCHEMA}
    return part(own, "schema", dict) or {"type": "string", **own}


def _style(parameter: Node) -> Node:
    """Here a list is joined by commas unless it says otherwise."""
    written_as = (
        parameter.get("collectionFormat", "csv") if parameter.get("type") == "array" else ""
    )
    style = {"style": _STYLES[written_as]} if written_as in _STYLES else {}
    return style | {"explode": written_as == "multi"} if written_as else {}


def _parameter(parameter: Node) -> Node:
    kept = {
        key: parameter[key] for key in ("name", "in", "required", "description") if key in parameter
    }
    return kept | _style(parameter) | {"schema": _schema(parameter)}


def _form(fields: list[Node], consumes: list[str]) -> Node:
    has_file = any(field.get("type") == "file" for field in fields)
    is_multipart = has_file or (_MULTIPART in consumes and FORM not in consumes)
    named = {str(field.get("name")): field for field in fields}
    required = [name for name, field in named.items() if field.get("required") in (True, "true")]
    properties = {name: _schema(field) for name, field in named.items()}
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {name: _style(field) for name, field in named.items()},
    }
    return {"required": bool(required), "content": {_MULTIPART if is_multipart else FORM: media}}
