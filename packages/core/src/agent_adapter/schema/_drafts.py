"""Rewriting the forms of older JSON Schema drafts as those of 2020-12."""

from __future__ import annotations

import re

from ._walk import DEFINITIONS, Schema, nodes

_ANNOTATIONS = ("$ref", "$id", "description", "default", *DEFINITIONS)


def ignores_ref_siblings(root: Schema) -> bool:
    """Whether the schema declares a draft in which `$ref` hides the keywords beside it."""
    return bool(re.search(r"draft-0[3-7]", str(root.get("$schema", ""))))


def modern(node: Schema, *, lone_refs: bool = False) -> Schema:
    """`node` in 2020-12 keywords; its subschemas are shared, not rewritten."""
    if lone_refs and "$ref" in node:
        return {key: node[key] for key in _ANNOTATIONS if key in node}
    node = dict(node)
    if lone_refs:  # such a draft is older than these keywords too
        node.pop("unevaluatedProperties", None)
        node.pop("unevaluatedItems", None)
    rest = node.pop("additionalItems", None)
    if isinstance(node.get("items"), list):
        if leading := node.pop("items"):
            node["prefixItems"] = leading
        if rest is not None:
            node["items"] = rest
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    for name, needs in node.pop("dependencies", {}).items():
        keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        node[keyword] = {**node.get(keyword, {}), name: needs}
    return node


def modern_nodes(root: Schema) -> dict[int, Schema]:
    """The modern form of each subschema by its `id`, which leaves every pointer valid."""
    lone_refs = ignores_ref_siblings(root)
    return {id(node): modern(node, lone_refs=lone_refs) for _, node in nodes(root)}
