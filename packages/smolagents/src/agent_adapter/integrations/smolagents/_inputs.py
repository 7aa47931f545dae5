"""A tool's schema as smolagents' `inputs`.

Its agent checks arguments against `inputs`, with no switch, and a refusal there loses the results
of the other calls of that step. So these list the true schema, and answer a look-up with "any".
"""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

from agent_adapter.errors import SchemaNotPortable
from agent_adapter.schema import inline_refs

_ALL_TYPES = ["string", "number", "boolean", "object", "array", "null"]
Json = dict[str, Any]


class _Field(Json):
    def get(self, key: str, default: Any = None, /) -> Any:
        return key == "nullable" or super().get(key, default)

    def __deepcopy__(self, memo: dict[int, Any]) -> Json:
        return deepcopy(dict(self), memo)


class _Inputs(Json):
    def __contains__(self, name: object) -> bool:
        return True

    def __getitem__(self, name: str) -> Json:
        return {**self.get(name, {}), "type": "any"}

    def __deepcopy__(self, memo: dict[int, Any]) -> Json:
        # The copy is what a model is sent.
        return {name: deepcopy(field, memo) for name, field in self.items()}


def inputs_of(schema: Json) -> Json:
    try:
        fields = inline_refs(schema)["properties"]
    except SchemaNotPortable:
        fields = {name: _in_words(field, schema) for name, field in schema["properties"].items()}
    inputs = _Inputs()
    for name, field in fields.items():
        shown = _Field({"description": "", **_typed(field)})
        if name not in schema.get("required", ()):
            shown["nullable"] = True
        inputs[name] = shown
    return inputs


def _typed(field: Json | bool) -> Json:
    """With a `type`, and without a top-level `anyOf`, of which smolagents keeps only the types."""
    typed: Json = dict(field) if isinstance(field, dict) else {}
    members: list[Json] = [_typed(member) for member in typed.pop("anyOf", ())]
    if not members:
        return {**typed, "type": typed.get("type", _ALL_TYPES)}
    listed = (m["type"] if isinstance(m["type"], list) else [m["type"]] for m in members)
    types = list(dict.fromkeys(name for names in listed for name in names))
    values = [member for member in members if member["type"] != "null"]
    if len(values) == 1 and not {"enum", "const"} & values[0].keys():
        return {**values[0], **typed, "type": types}
    return {**typed, "type": types, "allOf": [*typed.get("allOf", ()), {"anyOf": members}]}


def _in_words(field: Json | bool, schema: Json) -> Json | bool:
    """`inputs` has no place for definitions, so a recursive argument is described instead."""
    if not isinstance(field, dict) or '"$ref"' not in json.dumps(field):
        return field
    shared: Json = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    whole = field | shared
    return {"description": f"{field.get('description', '')} Schema: {json.dumps(whole)}".strip()}
