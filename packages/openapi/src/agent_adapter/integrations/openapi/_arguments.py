"""An operation's parameters and body as one flat set of arguments."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ._bodies import FILE_SCHEMA, Body, is_json, kind_of
from ._documents import Document, Fault, part
from ._operations import VARIABLE, Operation
from ._schemas import Schema, Schemas, free_name
from ._styles import STYLES, Style

Supplied = set[tuple[str, str]]
"""The location and name of each parameter that the host gives; a header's is in lower case."""
_PREFERRED = ("json", "form", "multipart", "text", "binary")
_NOT_FOR_A_MODEL = {
    ("header", name)
    for name in (
        *("accept", "accept-encoding", "authorization", "connection", "content-length"),
        *("content-type", "cookie", "host", "proxy-authorization", "transfer-encoding"),
    )
}


@dataclass(frozen=True, slots=True)
class Parameter:
    argument: str
    location: str
    name: str
    style: Style


class Arguments:
    """The `schema` that a model sees, and where each argument goes."""

    def __init__(
        self, operation: Operation, document: Document, schemas: Schemas, supplied: Supplied
    ) -> None:
        self._document, self._schemas = document, schemas
        self._properties: dict[str, Any] = {}
        self._required: list[str] = []
        hidden = supplied | _NOT_FOR_A_MODEL | _api_keys(document)
        declared = self._declared(operation)
        self.parameters = [self._parameter(n) for key, n in declared.items() if key not in hidden]
        self.body = self._body(operation.node.get("requestBody"))
        self.schema: Schema = {
            "type": "object",
            "properties": self._properties,
            "required": self._required,
            "additionalProperties": False,
        }
        if definitions := schemas.definitions(self.schema):
            self.schema["$defs"] = definitions

    def _add(self, location: str, name: str, schema: Any, required: bool) -> str:
        # Providers refuse argument names such as "filter[name]" and "$top".
        argument = re.sub(r"\W+", "_", re.sub(r"^\W+|\W+$", "", name, flags=re.A), flags=re.A)
        if not argument.isidentifier() or argument in self._properties:
            argument = f"{location}_{argument}"
        argument = free_name(argument[:60], self._properties)
        self._properties[argument] = schema
        self._required += [argument] * required
        return argument

    def _declared(self, operation: Operation) -> dict[tuple[str, str], dict[str, Any]]:
        in_path = VARIABLE.findall(operation.path)
        declared = {("path", name): {"in": "path", "name": name} for name in in_path}
        for holder in (operation.path_item, operation.node):
            for each in part(holder, "parameters", list):
                node = self._document.follow(each, "a parameter")
                location, name = part(node, "in", str), str(node.get("name", ""))
                if location not in STYLES or not name:
                    raise Fault(f"parameter {name!r} needs a name, and 'in' of {list(STYLES)}")
                if location != "path" or name in in_path:
                    key = location, name.lower() if location == "header" else name
                    declared[key] = {**node, "name": name}
        return declared

    def _parameter(self, node: dict[str, Any]) -> Parameter:
        location, name = node["in"], node["name"]
        media_type, holder = next(iter(part(node, "content", dict).items()), ("", node))
        holder = self._document.follow(holder or {}, "a media type")
        schema = self._schemas.convert(holder.get("schema", {"type": "string"}))
        required = location == "path" or part(node, "required", bool)
        if required and not media_type and schema.get("type") == "array":
            schema.setdefault("minItems", 1)  # an empty list is written as no parameter at all
        argument = self._add(location, name, _described(schema, node), required)
        return Parameter(argument, location, name, _style(node, location, is_json(media_type)))

    def _body(self, declared: Any) -> Body | None:
        node = self._document.follow(declared or {}, "requestBody")
        if not (content := part(node, "content", dict)):
            return None
        media_type = min(content, key=lambda name: _PREFERRED.index(kind_of(name)))
        media = self._document.follow(content[media_type] or {}, "a media type")
        schema = self._schemas.convert(media.get("schema") or {})
        body = Body(media_type, kind_of(media_type), part(node, "required", bool))
        if body.kind == "binary" and "*" in media_type and self._is_structured(schema):
            body.media_type, body.kind = "application/json", "json"
        if body.kind == "text":
            body.media_type = media_type.replace("*", "plain")
            if self._schemas.resolved(schema).get("type") != "string":
                schema = {"type": "string", "description": f"The body, as {body.media_type}."}
        elif body.kind == "binary":
            schema = FILE_SCHEMA
        else:
            self._note_encodings(body, part(media, "encoding", dict))
            schema = self._with_files(body, schema) if body.kind == "multipart" else schema
            properties, required = self._schemas.fields(schema) or ({}, [])
            # Flat arguments cannot say "all of these or none", nor give an undeclared property.
            if properties and (body.required or not required) and {*required} <= {*properties}:
                for name, field in properties.items():
                    body.fields[self._add("body", name, field, name in required)] = name
                return body
        body.argument = self._add("request", "body", _described(schema, node), body.required)
        return body

    def _is_structured(self, schema: Schema) -> bool:
        schema = self._schemas.resolved(schema)
        return schema.get("type") in ("object", "array") or bool(
            {"properties", "allOf"} & {*schema}
        )

    def _note_encodings(self, body: Body, encodings: dict[str, Any]) -> None:
        for name, each in encodings.items():
            node = self._document.follow(each, "an encoding")
            media_type = part(node, "contentType", str)
            body.styles[name] = _style(node, "query", is_json(media_type) and "style" not in node)
            if media_type and not {"*", ","} & set(media_type):
                body.part_types[name] = media_type

    def _with_files(self, body: Body, schema: Schema) -> Schema:
        if fields := self._schemas.fields(schema):
            required = sorted(set(fields[1]))
            whole: Schema = {"type": "object", "properties": fields[0], "required": required}
        else:
            whole = self._schemas.resolved(schema)
        properties: dict[str, Any] = dict(whole.get("properties", {}))
        for name, field in properties.items():
            if (as_file := self._as_file(field)) is not None:
                properties[name] = as_file
                body.files.add(name)
        return {**whole, "properties": properties} if body.files else schema

    def _as_file(self, field: Any) -> Schema | None:
        field = self._schemas.resolved(field)
        branches = [branch for branch in field.get("anyOf", ()) if branch != {"type": "null"}]
        if len(branches) == 1:
            inner = self._as_file(branches[0])
        elif "items" in field and _is_binary(self._schemas.resolved(field["items"])):
            inner = {**field, "type": "array", "items": FILE_SCHEMA}
        else:
            inner = FILE_SCHEMA if _is_binary(field) else None
        return inner and _described(inner, field)


def _is_binary(schema: Schema) -> bool:
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return is_raw or schema.get("format") == "binary"


def _described(schema: Schema, node: dict[str, Any]) -> Schema:
    about = str(node.get("description") or "").strip()
    return {**schema, "description": about} if about else schema


def _style(node: dict[str, Any], location: str, as_json: bool) -> Style:
    name = part(node, "style", str) or STYLES[location][0]
    if name not in STYLES[location]:
        raise Fault(f"a {location} value's style is one of {list(STYLES[location])}, not {name!r}")
    explode = part(node, "explode", bool) if "explode" in node else name == "form"
    return Style(name, explode, part(node, "allowReserved", bool), as_json)


def _api_keys(document: Document) -> Supplied:
    """Some documents list their key as a parameter too, and a model must never be asked for it."""
    keys = set()
    for scheme in part(part(document.root, "components", dict), "securitySchemes", dict).values():
        if isinstance(scheme, dict) and scheme.get("type") == "apiKey":
            location, name = str(scheme.get("in")), str(scheme.get("name"))
            keys.add((location, name.lower() if location == "header" else name))
    return keys
