"""A schema prepared once for checking many values."""

from __future__ import annotations

from typing import Any

from ._constraints import compile_pattern
from ._drafts import modern_nodes
from ._values import TYPES, type_of
from ._walk import Schema, declared_types, resolve

_ANY_TYPE = frozenset(TYPES)
DYNAMIC_REFS = ("$dynamicRef", "$recursiveRef")
ANNOTATIONS = frozenset({"title", "description", "default", "examples", "format", "deprecated"})
# A float is not here: it may be infinite, or an integer in disguise.
_CLASSES = {"string": str, "integer": int, "number": int, "boolean": bool, "null": type(None)}


class Rules:
    """A well-formed schema, with what checking and repair ask of it worked out in advance."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.nodes = modern_nodes(root)
        self.targets = {
            node["$ref"]: resolve(root, node["$ref"])
            for node in self.nodes.values()
            if "$ref" in node
        }
        self.exact = not any(map(_is_checked_loosely, self.nodes.values()))
        """False when a check may be too lenient, and so `not` or `oneOf` of it too strict."""
        self.settled = {key: _settled_classes(node) for key, node in self.nodes.items()}
        """By a subschema's `id`, the classes whose values need neither check nor repair."""
        self.settled[id(True)] = frozenset({*_CLASSES.values(), float, dict, list})
        self.settled[id(False)] = frozenset()
        self._types: dict[int, frozenset[str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # The tables are keyed by `id`, which a copy does not keep.
        return Rules, (self.root,)

    def parts(self, node: Schema) -> list[Any]:
        """The subschemas that a value of `node` must match as well."""
        referred = [self.targets[node["$ref"]]] if "$ref" in node else []
        return referred + node["allOf"] if "allOf" in node else referred

    def types(self, schema: Schema | bool) -> frozenset[str]:
        """The JSON types that a valid value can have."""
        if isinstance(schema, bool):
            return _ANY_TYPE if schema else frozenset()
        if id(schema) not in self._types:
            self._types[id(schema)] = self._find_types(self.nodes[id(schema)])
        return self._types[id(schema)]

    def _find_types(self, node: Schema) -> frozenset[str]:
        types = frozenset(declared_types(node)) or _ANY_TYPE
        if "number" in types:
            types |= {"integer"}
        if "const" in node:
            types &= {type_of(node["const"])}
        if "enum" in node:
            types &= set(map(type_of, node["enum"]))
        for part in self.parts(node):
            types &= self.types(part)
        for keyword in ("anyOf", "oneOf"):
            if keyword in node:
                types &= frozenset().union(*map(self.types, node[keyword]))
        return types


def schemas_for_key(node: Schema, key: str) -> list[Any]:
    """The subschemas that an object's value under `key` must match."""
    found = [node["properties"][key]] if key in node.get("properties", ()) else []
    if "patternProperties" not in node:
        return found or [node.get("additionalProperties", True)]
    may_match = False
    for source, schema in node["patternProperties"].items():
        if (pattern := compile_pattern(source)) is None:
            may_match = True
        elif pattern.search(key):
            found.append(schema)
    return found if found or may_match else [node.get("additionalProperties", True)]


def schema_for_index(node: Schema, index: int) -> Any:
    """The subschema that an array's item at `index` must match."""
    leading = node.get("prefixItems", ())
    return leading[index] if index < len(leading) else node.get("items", True)


def _settled_classes(node: Any) -> frozenset[type]:
    keywords = node.keys() - ANNOTATIONS if isinstance(node, dict) else None
    if keywords == {"anyOf"}:
        return frozenset().union(*map(_settled_classes, node["anyOf"]))
    if keywords == {"type"}:
        return frozenset(_CLASSES[name] for name in declared_types(node) if name in _CLASSES)
    return frozenset()


def _is_checked_loosely(node: Schema) -> bool:
    patterns = [*node.get("patternProperties", ()), node.get("pattern", "")]
    return (
        any(keyword in node for keyword in DYNAMIC_REFS)
        or isinstance(node.get("multipleOf"), float)
        or not all(map(compile_pattern, patterns))
    )
