"""The JSON Schema of a policy file."""

from __future__ import annotations

import ast
import inspect
from itertools import pairwise
from typing import Any

from . import _sections, _spec
from ._fields import (
    Part,
)
from ._spec import PolicySpec


def policy_schema() -> dict[str, Any]:
    """The JSON Schema of a policy file, for editors."""
    schema = PolicySpec.model_json_schema()
    models = vars(_spec) | vars(_sections)
    for model in (PolicySpec, *(models[name] for name in schema["$defs"])):
        fields = schema["$defs"].get(model.__name__, schema)["properties"]
        for name, text in _field_docstrings(model).items():
            fields[name] = dict(sorted({**fields[name], "description": text}.items()))
    schema["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_or_single(schema)}


def _field_docstrings(model: type[Part]) -> dict[str, str]:
    """Read here, since `use_attribute_docstrings` would parse this file on every import."""
    own = (base for base in reversed(model.__mro__) if issubclass(base, Part))
    bodies = (ast.parse(inspect.getsource(base)).body[0].body for base in own)  # type: ignore[attr-defined]
    return {
        ast.unparse(field.target): ast.literal_eval(after.value)
        for body in bodies
        for field, after in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _or_single(node: Any) -> Any:
    """`node`, in which a list of names may also be one name."""
    if isinstance(node, list):
        return [_or_single(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _or_single(value) for key, value in node.items()}
    if node.get("type") == "array" and node["items"].get("type") == "string":
        notes = {key: node.pop(key) for key in ("title", "description") if key in node}
        return {**notes, "anyOf": [node, node["items"]]}
    return node
