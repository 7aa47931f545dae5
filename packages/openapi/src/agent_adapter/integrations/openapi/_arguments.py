"""An operation's parameters and body as one flat set of arguments."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any
from unicodedata import combining, normalize

from ._bodies import (
    FILE_SCHEMA,
    JSON_PATCH,
    MERGE_PATCH,
    PATCH_SCHEMA,
    Body,
    essence,
    is_json,
    kind_of,
    preference,
)
from ._documents import Document, Fault, part
from ._operations import VARIABLE, Operation
from ._schemas import Schema, Schemas, free_name
from ._styles import STYLES, Style

Supplied = set[tuple[str, str]]
"""The location and name of each parameter that the host gives; a header's is in lower case."""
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
        self.body = self._body(operation.node.get("requestBody"), operation.method)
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
        plain = "".join(c for c in normalize("NFKD", name) if not combining(c))
        argument = re.sub(r"\W+", "_", re.sub(r"^\W+|\W+$", "", plain, flags=re.A), flags=re.A)
        if not argument.isidentifier() or argument in self._properties:
            argument = f"{location}_{argument or len(self._properties) + 1}"
        argument = free_name(argument[:60], self._properties)
        if not name.isascii() and isinstance(
            schema, dict
        ):  # the name may be all that says what it is
            about = self._schemas.resolved(schema).get("description")
            schema = {**schema, "description": f"{name}: {about}" if about else name}
        self._properties[argument] = schema
        self._required += [argument] * required
        return argument

    def _declared(self, operation: Operation) -> dict[tuple[str, str], dict[str, Any]]:
        in_path = VARIABLE.findall(operation.path)
        declared = {("path", name): {"in": "path", "name": name} for name in in_path}
        for holder in (operation.path_item, operation.node):
            for each in self._document.part(holder, "parameters", list):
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
        media_type, holder = next(
            iter(self._document.part(node, "content", dict).items()), ("", node)
        )
        holder = self._document.follow(holder or {}, "a media type")
        schema = self._schemas.convert(holder.get("schema", {"type": "string"}))
        required = location == "path" or part(node, "required", bool)
        if required and not media_type and schema.get("type") == "array":
            schema.setdefault("minItems", 1)  # an empty list is written as no parameter at all
        argument = self._add(location, name, self._described(schema, node), required)
        return Parameter(argument, location, name, _style(node, location, is_json(media_type)))

    def _described(self, schema: Schema, node: dict[str, Any]) -> Schema:
        about = self._document.text(node, "description")
        return {**schema, "description": about} if about else schema

    def _body(self, declared: Any, method: str) -> Body | None:
        node = self._document.follow(declared or {}, "requestBody")
        if not (content := self._document.part(node, "content", dict)):
            if node.get("required") in (True, "true"):
                raise Fault("its requestBody is required, and has no content")
            return None
        media_type = min(content, key=preference)
        media = self._document.follow(content[media_type] or {}, "a media type")
        schema = self._schemas.convert(media.get("schema") or {})
        body = Body(media_type, kind_of(media_type), part(node, "required", bool))
        if body.kind == "json" and "*" in media_type:
            body.media_type = "application/json"
        is_list = self._schemas.resolved(schema).get("type") == "array"
        if essence(media_type) == JSON_PATCH and method == "patch" and not is_list:
            schema = PATCH_SCHEMA  # generators put the resource's own schema here
        if body.kind == "binary" and "*" in media_type and self._is_structured(schema):
            body.media_type, body.kind = "application/json", "json"
        if body.kind == "text":
            body.media_type = media_type.replace("*", "plain")
            if self._schemas.resolved(schema).get("type") != "string":
                schema = {"type": "string", "description": f"The body, as {body.media_type}."}
        elif body.kind == "binary":
            schema = FILE_SCHEMA
        else:
            said = self._note_encodings(body, self._document.part(media, "encoding", dict))
            schema = self._with_files(body, schema, said) if body.kind == "multipart" else schema
            properties, required = self._schemas.fields(schema) or ({}, [])
            is_merge = essence(media_type) == MERGE_PATCH
            removable = [name for name in properties if is_merge and name not in required]
            required = [] if is_merge else required
            # Flat arguments cannot say "all of these or none", nor give an undeclared property.
            if properties and (body.required or not required) and {*required} <= {*properties}:
                for name, field in properties.items():
                    body.fields[self._add("body", name, field, name in required)] = name
                if removable:  # not by null, which a model also writes for what it leaves out
                    names = {"type": "string", "enum": removable}
                    listed = {
                        "type": "array",
                        "items": names,
                        "description": "The fields to remove.",
                    }
                    body.removing = self._add("body", "remove", listed, False)
                return body
        body.argument = self._add("request", "body", self._described(schema, node), body.required)
        return body

    def _is_structured(self, schema: Schema) -> bool:
        schema = self._schemas.resolved(schema)
        return schema.get("type") in ("object", "array") or bool(
            {"properties", "allOf"} & {*schema}
        )

    def _note_encodings(self, body: Body, encodings: dict[str, Any]) -> dict[str, str]:
        """Each field's `contentType`, as it is written."""
        said = {}
        for name, each in encodings.items():
            node = self._document.follow(each, "an encoding")
            media_type = said[name] = part(node, "contentType", str)
            body.styles[name] = _style(node, "query", is_json(media_type) and "style" not in node)
            if media_type and not {"*", ","} & set(media_type):
                body.part_types[name] = media_type
        return said

    def _with_files(self, body: Body, schema: Schema, media_types: dict[str, str]) -> Schema:
        if fields := self._schemas.fields(schema):
            required = sorted(set(fields[1]))
            whole: Schema = {"type": "object", "properties": fields[0], "required": required}
        else:
            whole = self._schemas.resolved(schema)
        properties: dict[str, Any] = {name: {} for name in media_types} | whole.get(
            "properties", {}
        )
        for name, field in properties.items():
            if (as_file := self._as_file(field, media_types.get(name, ""))) is not None:
                properties[name] = as_file
                body.files.add(name)
        return {**whole, "properties": properties} if body.files else schema

    def _as_file(self, field: Any, media_type: str) -> Schema | None:
        field = self._schemas.resolved(field)
        branches = [branch for branch in field.get("anyOf", ()) if branch != {"type": "null"}]
        if len(branches) == 1:
            inner = self._as_file(branches[0], media_type)
        elif "items" in field and self._is_binary(
            self._schemas.resolved(field["items"]), media_type
        ):
            inner = {**field, "type": "array", "items": FILE_SCHEMA}
        else:
            inner = FILE_SCHEMA if self._is_binary(field, media_type) else None
        return inner and self._described(inner, field)

    def _is_binary(self, schema: Schema, media_type: str) -> bool:
        if "contentEncoding" in schema or schema.get("format") in ("byte", "base64"):
            return False
        if "contentMediaType" in schema or schema.get("format") == "binary":
            return True
        is_untyped = not schema.keys() - {"description", "examples"}
        if not media_type:  # since 3.1, bytes are what has no JSON type
            return is_untyped and self._document.version >= "3.1"
        is_bytes = kind_of(media_type.split(",")[0]) == "binary"
        is_plain_text = schema.get("type") == "string" and "enum" not in schema
        return (is_untyped and not is_json(media_type)) or (is_bytes and is_plain_text)


def _style(node: dict[str, Any], location: str, as_json: bool) -> Style:
    name = part(node, "style", str) or STYLES[location][0]
    if name not in STYLES[location]:
        raise Fault(f"a {location} value's style is one of {list(STYLES[location])}, not {name!r}")
    explode = part(node, "explode", bool) if "explode" in node else name == "form"
    return Style(name, explode, part(node, "allowReserved", bool), as_json)


def _api_keys(document: Document) -> Supplied:
    """Some documents list their key as a parameter too, and a model must never be asked for it."""
    keys = set()
    components = document.part(document.root, "components", dict)
    schemes = document.part(components, "securitySchemes", dict)
    for each in (schemes or document.part(document.root, "securityDefinitions", dict)).values():
        scheme = document.follow(each, "a security scheme") if isinstance(each, dict) else {}
        if scheme.get("type") == "apiKey":
            location, name = str(scheme.get("in")), str(scheme.get("name"))
            keys.add((location, name.lower() if location == "header" else name))
    return keys
