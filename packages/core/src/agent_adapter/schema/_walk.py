"""Moving through a schema by position, so that a property's name is never read as a keyword."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from agent_adapter.errors import SchemaNotPortable

Schema = dict[str, Any]

MAX_LEVELS = 128
MAX_NODES = 200_000
COMBINATORS = ("allOf", "anyOf", "oneOf")
DEFINITIONS = ("$defs", "definitions")
NAMED = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", *DEFINITIONS}
)
LISTED = frozenset({"prefixItems", *COMBINATORS})
SINGLE = frozenset(
    {"items", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
    | {"not", "if", "then", "else"}
)
_ON_SAME_VALUE = frozenset(
    {"not", "if", "then", "else", "dependentSchemas", "dependencies", *COMBINATORS}
)


def bounded_copy(schema: Mapping[str, Any]) -> Schema:
    """A deep copy of plain dicts and lists; later passes rely on its bounds to recurse safely.

    Args:
        schema: A JSON Schema.
    """
    remaining = MAX_NODES

    def copy(value: Any, level: int) -> Any:
        nonlocal remaining
        remaining -= 1
        if remaining < 0 or level > MAX_LEVELS:
            raise too_large()
        if isinstance(value, str):
            return value
        if isinstance(value, Mapping):
            return {key: copy(item, level + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, level + 1) for item in value]
        return value

    copied: Schema = copy(schema, 0)
    return copied


def too_large() -> SchemaNotPortable:
    """The error for a schema that is past the bounds, as given or once it is rewritten."""
    problem = f"$: over {MAX_LEVELS} levels or {MAX_NODES:,} nodes; split or simplify it"
    return SchemaNotPortable("the schema is too large", problems=[problem])


def children(node: Any) -> Iterator[tuple[str, str | int | None, Any]]:
    """Each direct subschema, after its keyword and its name or index under that keyword.

    Args:
        node: A part of a JSON Schema.
    """
    if not isinstance(node, dict):
        return
    for keyword, value in node.items():
        if keyword in NAMED and isinstance(value, dict):
            for name, child in value.items():
                if not (keyword == "dependencies" and isinstance(child, list)):
                    yield keyword, name, child
        elif (keyword in LISTED or keyword == "items") and isinstance(value, list):
            for index, child in enumerate(value):
                yield keyword, index, child
        elif keyword in SINGLE:
            yield keyword, None, value


def map_children(node: Schema, change: Callable[[Any], Any]) -> Schema:
    """A copy of `node` with `change` applied to each direct subschema."""
    changed = dict(node)
    for keyword, key, child in children(node):
        if key is None:
            changed[keyword] = change(child)
            continue
        if changed[keyword] is node[keyword]:
            changed[keyword] = node[keyword].copy()
        changed[keyword][key] = change(child)
    return changed


def child_path(path: str, keyword: str, key: str | int | None) -> str:
    """Where a subschema applies, as in `$.lines[].sku`."""
    if keyword == "properties":
        return f"{path}.{key}"
    if keyword in DEFINITIONS:
        return f"{path}.{keyword}.{key}"
    if keyword in ("items", "prefixItems"):
        return f"{path}[{'' if key is None else key}]"
    return f"{path}.*" if keyword in ("additionalProperties", "patternProperties") else path


def nodes(root: Schema) -> Iterator[tuple[str, Schema]]:
    """Every subschema once, with its path, including those that only a reference reaches.

    Args:
        root: A whole JSON Schema.
    """
    seen: set[int] = set()
    pending: list[tuple[str, Any]] = [("$", root)]
    while pending:
        path, node = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield path, node
        found = [(child_path(path, word, key), child) for word, key, child in children(node)]
        pending += reversed(found)
        if "$ref" in node:
            pending.insert(0, (path, resolve(root, node["$ref"])))


def resolve(root: Schema, ref: Any) -> Any:
    """The subschema that a local reference points to, or None."""
    if not isinstance(ref, str):
        return None
    document, _, fragment = ref.partition("#")
    if document and document != root.get("$id"):
        return None
    if fragment and not fragment.startswith("/"):
        return _anchored(root, fragment)
    target: Any = root
    for token in unquote(fragment).split("/")[1:]:
        if isinstance(target, dict):
            target = target.get(token.replace("~1", "/").replace("~0", "~"))
        elif isinstance(target, list) and token.isdecimal() and int(token) < len(target):
            target = target[int(token)]
        else:
            return None
    return target if isinstance(target, dict | bool) else None


def _anchored(node: Any, anchor: str) -> Schema | None:
    if isinstance(node, dict) and (
        node.get("$anchor") == anchor or node.get("$id") == f"#{anchor}"
    ):
        return node
    return next(filter(None, (_anchored(child, anchor) for _, _, child in children(node))), None)


def applied_with(root: Schema, node: Schema) -> list[Schema]:
    """The subschemas that `node` applies directly to the value that it describes itself."""
    found = [child for keyword, _, child in children(node) if keyword in _ON_SAME_VALUE]
    if "$ref" in node:
        found.append(resolve(root, node["$ref"]))
    return [child for child in found if isinstance(child, dict)]


def facets(root: Schema, node: Schema) -> list[Schema]:
    """`node` and every subschema that applies to the same value, however indirectly."""
    found, seen = [node], {id(node)}
    for facet in found:
        for child in applied_with(root, facet):
            if id(child) not in seen:
                seen.add(id(child))
                found.append(child)
    return found


def strip_titles(root: Schema) -> None:
    """Remove, in place, the `title` keywords, which cost tokens and tell a model nothing."""
    for _, node in nodes(root):
        node.pop("title", None)


def declared_types(node: Schema) -> list[str]:
    """The node's `type`, as a list.

    Args:
        node: A part of a JSON Schema.
    """
    declared = node.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def allows_extra_keys(node: Schema) -> bool:
    """Whether the node says outright that keys beyond its `properties` are welcome."""
    extra = node.get("additionalProperties", node.get("unevaluatedProperties", False))
    return extra is not False or bool(node.get("patternProperties"))


def is_open_map(node: Schema) -> bool:
    """Whether an object's keys are data, so that listing them would change its meaning.

    Args:
        node: A part of a JSON Schema.
    """
    unlisted = "properties" not in node and node.get("additionalProperties") is not False
    return unlisted or allows_extra_keys(node)
