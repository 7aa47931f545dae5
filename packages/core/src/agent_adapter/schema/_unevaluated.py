"""What is left for `unevaluatedProperties` and `unevaluatedItems` to judge.

Where a schema is not checked exactly, too little is left rather than too much.
"""

from __future__ import annotations

from typing import Any, Protocol

from ._constraints import compile_pattern
from ._faults import Fault
from ._rules import DYNAMIC_REFS, Rules
from ._walk import Schema


class Check(Protocol):
    rules: Rules

    def faults(self, schema: Schema | bool, value: Any) -> list[Fault]: ...


def keys_left(check: Check, node: Schema, value: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The keys that nothing in `node` has looked at, and the names that it knows."""
    parts = _applied(check, node, value)
    names = list(dict.fromkeys(name for part in parts for name in part.get("properties", ())))
    if _takes_the_rest(parts, "additionalProperties", "unevaluatedProperties"):
        return [], names
    patterns = [compile_pattern(p) for part in parts for p in part.get("patternProperties", ())]
    others = (key for key in value if key not in names)
    return [key for key in others if all(p and not p.search(key) for p in patterns)], names


def indices_left(check: Check, node: Schema, value: list[Any]) -> list[int]:
    """The items that nothing in `node` has looked at."""
    parts = _applied(check, node, value)
    if _takes_the_rest(parts, "items", "unevaluatedItems"):
        return []
    leading = max(len(part.get("prefixItems", ())) for part in parts)
    sought = [part["contains"] for part in parts if "contains" in part]
    return [i for i in range(leading, len(value)) if all(check.faults(s, value[i]) for s in sought)]


def _takes_the_rest(parts: list[Schema], rest: str, unevaluated: str) -> bool:
    keywords = {rest, *DYNAMIC_REFS}
    return any(keywords & part.keys() for part in parts) or any(unevaluated in p for p in parts[1:])


def _applied(check: Check, node: Schema, value: Any) -> list[Schema]:
    """`node`, then the subschemas that apply to `value` itself."""
    rules, found, seen = check.rules, [node], set[int]()
    for part in found:
        inner = list(rules.parts(part))
        branches = (*part.get("anyOf", ()), *part.get("oneOf", ()))
        inner += [branch for branch in branches if not check.faults(branch, value)]
        if isinstance(value, dict):
            inner += [s for key, s in part.get("dependentSchemas", {}).items() if key in value]
        if "if" in part:
            holds = not check.faults(part["if"], value)
            taken = ["if", "then"] * holds + ["else"] * (not (holds and rules.exact))
            inner += [part.get(keyword, True) for keyword in taken]
        for schema in inner:
            if not isinstance(schema, bool) and id(schema) not in seen:
                seen.add(id(schema))
                found.append(rules.nodes[id(schema)])
    return found
