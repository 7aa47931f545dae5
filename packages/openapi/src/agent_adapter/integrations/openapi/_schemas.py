"""OpenAPI's schemas as JSON Schema 2020-12, for what a client sends."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from pathlib import PurePosixPath
from typing import Any

from ._documents import Document, Fault
from ._families import Families, tag_of

Schema = dict[str, Any]
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_LISTED = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLE = (
    *("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_NUMERIC = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *(end + of for end in ("min", "max") for of in ("Length", "Items", "Properties", "Contains")),
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_KEPT = {
    *("type", "enum", "const", "default", "format", "pattern", "required", "dependentRequired"),
    *("uniqueItems", "contentEncoding", "contentMediaType", *_NUMERIC),
}
_ANNOTATIONS = {"description", "default", "examples", "format"}
_DEFS = "#/$defs/"


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, numbered if it is taken."""
    numbered, count = name, 1
    while numbered in taken:
        numbered = f"{name}_{(count := count + 1)}"
    return numbered


class Schemas:
    """Converts each schema of a document once, however many operations reach it."""

    def __init__(self, document: Document) -> None:
        self._document, self._families = document, Families(document)
        self._names: dict[tuple[str, bool], str] = {}
        self._refs: dict[str, str] = {}
        self._bases: set[str] = set()
        """The names under which a family's head stands for itself, and not for any member."""
        self._converted: dict[str, tuple[Any, list[str]]] = {}

    def convert(self, node: Any, *, is_named: bool = False) -> Schema:
        """`node` in JSON Schema, whose references point into the `$defs` of `definitions`."""
        if isinstance(node, bool):
            return {} if node else {"not": {}}
        if not isinstance(node, dict):
            raise Fault(f"a schema must be an object, not {type(node).__name__}")
        schema = {key: value for key, value in node.items() if key in _KEPT}
        for key in schema.keys() & {"enum", "required"}:
            if isinstance(schema[key], dict):
                schema[key] = self._document.part(node, key, list)
        if "$ref" in node:
            schema["$ref"] = _DEFS + self._name(node["$ref"])
        if about := self._document.text(node, "description"):
            schema["description"] = about
        if isinstance(node.get("example"), str | int | float):
            schema["examples"] = [node["example"]]
        for key in _NAMED:
            if key in node:
                named = self._document.part(node, key, dict)
                schema[key] = {name: self._child(child) for name, child in named.items()}
        for key in _LISTED:
            if branches := self._document.part(node, key, list):
                extends = key == "allOf" and (len(branches) > 1 or "properties" in node or is_named)
                schema[key] = [self._branch(branch, extends) for branch in branches]
        schema.update({key: self._child(node[key]) for key in _SINGLE if key in node})
        if tag_of(node) and "oneOf" in schema and "anyOf" not in schema:
            # The discriminator tells the branches apart, so as schemas they often overlap.
            mapped = self._families.mapped(node)
            schema["anyOf"] = [
                self._tagged(each, tag_of(node), mapped) for each in schema.pop("oneOf")
            ]
        _mend(schema)
        self._drop_read_only(node, schema)
        return (
            _or_null(schema) if True in (node.get("nullable"), node.get("x-nullable")) else schema
        )

    def definitions(self, schema: Schema) -> dict[str, Any]:
        """Every schema that `schema` reaches, by name."""
        found: dict[str, Any] = {}
        waiting = list(_references(schema))
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name], reached = self._definition(name)
                waiting += reached
        return dict(sorted(found.items()))

    def resolved(self, schema: Any) -> Schema:
        """A converted schema with the references at its top, or alone in an `allOf`, followed."""
        seen = set()
        while isinstance(schema, dict):
            beside = dict(schema)
            if "$ref" in beside:
                if (name := beside.pop("$ref").removeprefix(_DEFS)) in seen:
                    raise Fault(f"$ref {self._refs[name]!r} leads back to itself")
                seen.add(name)
                inner = self._definition(name)[0]
            elif len(beside.get("allOf", ())) == 1:
                (inner,) = beside.pop("allOf")
            else:
                return schema
            if not isinstance(inner, dict) or (inner.keys() & beside.keys()) - _ANNOTATIONS:
                return {"allOf": [inner, beside]}
            schema = inner | beside
        return {}

    def fields(self, schema: Schema) -> tuple[dict[str, Any], list[str]] | None:
        """The properties and required names of an object, if they say all there is to say."""
        schema = self.resolved(schema)
        plain = {"type", "properties", "required", "allOf", "additionalProperties", *_ANNOTATIONS}
        is_object = schema.get("type", "object") in ("object", ["object", "null"])
        if not is_object or schema.keys() - plain or schema.get("additionalProperties", False):
            return None
        if schema.get("additionalProperties") == {}:
            return None
        properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
        for branch in schema.get("allOf", ()):
            if (more := self.fields(branch)) is None:
                return None
            for name, field in more[0].items():
                known = properties.setdefault(name, field)
                properties[name] = field if known == field else {"allOf": [known, field]}
            required += more[1]
        return properties, required

    def _definition(self, name: str) -> tuple[Any, list[str]]:
        if name not in self._converted:
            node = self._document.at(ref := self._refs[name])
            if name in self._bases:  # or a member would have to be one of the members
                node = {
                    key: value
                    for key, value in self._head(ref).items()
                    if key not in ("oneOf", "anyOf")
                }
            schema = node if isinstance(node, bool) else self.convert(node, is_named=True)
            if tag_of(node) and name not in self._bases and not node.keys() & {"oneOf", "anyOf"}:
                schema = self._any_member(ref, node) or schema
            self._converted[name] = schema, list(_references(schema))
        return self._converted[name]

    def _head(self, ref: str) -> Any:
        """The schema that `ref` leads to, past any that are only another name for one."""
        node = self._document.at(ref)
        return self._document.follow(node, "a schema") if isinstance(node, dict) else node

    def _any_member(self, ref: str, head: dict[str, Any]) -> Schema | None:
        mapped = self._families.mapped(head)
        found = {self._identity(each): each for each in (*self._families.descendants(ref), *mapped)}
        if not (members := list(found.values())):
            return None
        if not mapped:  # then a value may be of the head itself
            members.append(ref)
        named = ({"$ref": _DEFS + self._name(member, as_base=True)} for member in members)
        branches = [self._tagged(each, tag_of(head), mapped, by_name=True) for each in named]
        about = self._document.text(head, "description")
        return {"anyOf": branches, **({"description": about} if about else {})}

    def _identity(self, ref: str) -> int:
        node, seen = self._document.at(ref), {ref}
        while isinstance(node, dict) and node.keys() == {"$ref"} and node["$ref"] not in seen:
            seen.add(node["$ref"])
            node = self._document.at(node["$ref"])
        return id(node)

    def _tagged(
        self, branch: Any, tag: str, mapped: dict[str, list[str]], by_name: bool = False
    ) -> Any:
        """`branch` with the discriminator's values for it, which its own schema need not have."""
        if not isinstance(branch, dict) or "$ref" not in branch:
            return branch
        ref = self._refs[branch["$ref"].removeprefix(_DEFS)]
        field: Schema = {"enum": mapped[ref]} if ref in mapped else {}
        if by_name and not field:  # only a hint, since servers often go by other names
            field = {"examples": [_last_name(ref)]}
        return {"allOf": [branch, {"properties": {tag: field}}]} if field else branch

    def _name(self, given: Any, *, as_base: bool = False) -> str:
        self._document.at(given)
        ref = self._document.canonical(given)
        key = ref, as_base and bool(tag_of(self._head(ref)))
        if key not in self._names:
            wanted = re.sub(r"[^\w.-]", "_", _last_name(ref), flags=re.A) + "Base" * key[1]
            self._names[key] = name = free_name(wanted, self._refs)
            self._refs[name] = ref
            self._bases.update([name] * key[1])
        return self._names[key]

    def _child(self, node: Any) -> Any:
        return node if isinstance(node, bool) else self.convert(node)

    def _branch(self, node: Any, extends: bool) -> Any:
        if extends and isinstance(node, dict) and "$ref" in node:
            return self.convert(node) | {"$ref": _DEFS + self._name(node["$ref"], as_base=True)}
        # 3.0 has no null type, so generators write this for the null side of a union.
        return {"type": "null"} if node == {"nullable": True} else self._child(node)

    def _facets(self, node: Any) -> Iterator[dict[str, Any]]:
        """`node`, and what it takes in by `$ref` and `allOf`."""
        waiting, seen = [node], set()
        while waiting:
            if isinstance(node := waiting.pop(), dict) and id(node) not in seen:
                seen.add(id(node))
                yield node
                waiting += self._document.part(node, "allOf", list)
                if "$ref" in node:
                    waiting.append(self._document.at(node["$ref"]))

    def _drop_read_only(self, node: dict[str, Any], schema: Schema) -> None:
        if not schema.keys() & {"properties", "required", "allOf"}:
            return
        read_only = {
            name
            for facet in self._facets(node)
            for name, field in self._document.part(facet, "properties", dict).items()
            if any(each.get("readOnly") is True for each in self._facets(field))
        }
        for each in [schema, *schema.get("allOf", ())] if read_only else ():
            if isinstance(each, dict):
                for name in read_only:
                    each.get("properties", {}).pop(name, None)
                if "required" in each:
                    each["required"] = [name for name in each["required"] if name not in read_only]


def _last_name(ref: str) -> str:
    file, _, pointer = ref.partition("#")
    return pointer.rpartition("/")[2] if pointer else PurePosixPath(file).stem


def _mend(schema: Schema) -> None:
    """Rewrite 3.0's own forms, and the slips that published documents are full of."""
    for key in schema.keys() & _NUMERIC:
        if schema[key] is None:
            del schema[key]
        elif isinstance(schema[key], str) and _NUMBER.fullmatch(schema[key]):
            schema[key] = json.loads(schema[key])
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].strip().lower()
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(required := schema.pop("required", None), list):
        schema["required"] = list(dict.fromkeys(map(str, required)))
    if schema.get("type") == "file":
        schema.update(type="string", format="binary")
    if isinstance(schema.get("type"), list):  # YAML reads an unquoted null as no value
        schema["type"] = ["null" if name is None else name for name in schema["type"]]
    elif schema.get("type", "") is None:
        schema["type"] = "null"
    if schema.get("type") == "string" and isinstance(schema.get("enum"), list):
        schema["enum"] = [
            json.dumps(value) if isinstance(value, int | float) else value
            for value in schema["enum"]
        ]


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "const", "not", "allOf", "anyOf", "oneOf"}:
        notes: Schema = {
            key: schema.pop(key) for key in ("description", "default") if key in schema
        }
        return {"anyOf": [schema, {"type": "null"}], **notes}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _references(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield schema["$ref"].removeprefix(_DEFS)
    for key, value in schema.items():
        if key in _SINGLE:
            yield from _references(value)
        elif key in _NAMED or key in _LISTED:
            for child in value.values() if key in _NAMED else value:
                yield from _references(child)
