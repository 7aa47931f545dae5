"""Putting the secrets back into arguments that a reviewer edited while they were masked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from agent_adapter._digest import canonical_json
from agent_adapter._redaction import MASK, redact
from agent_adapter.errors._tools import ToolArgsInvalid

_Match = Callable[[str], bool]


def unmask(edited: Any, original: Any, match: _Match) -> Any:
    """`edited` with each mask replaced by its secret; `ToolArgsInvalid` if that is in doubt."""
    if isinstance(edited, dict):
        known = original if isinstance(original, dict) else {}
        return {
            key: _secret(key, known)
            if item == MASK and match(key)
            else unmask(item, known.get(key), match)
            for key, item in edited.items()
        }
    if isinstance(edited, list | tuple):
        sources = _sources(list(edited), original if isinstance(original, list) else [], match)
        return [unmask(new, old, match) for new, old in zip(edited, sources, strict=True)]
    return edited


def _secret(key: str, known: dict[str, Any]) -> Any:
    if key not in known:
        why = "this edit leaves it unclear which secret the mask stands for: type the value in"
        raise ToolArgsInvalid(f"{key}: {why}", errors=[{"field": key, "message": why}])
    return known[key]


def _sources(edited: list[Any], original: list[Any], match: _Match) -> list[Any]:
    """For each edited item, the original that it is sure to be, or None."""
    shown = redact(original, match=match)
    if edited == shown or shown == original:
        return [*original, *[None] * len(edited)][: len(edited)]
    looks, kept = list(map(canonical_json, shown)), list(map(canonical_json, edited))
    alike: dict[str, dict[str, Any]] = defaultdict(dict)
    for look, item in zip(looks, original, strict=True):
        alike[look][canonical_json(item)] = item
    still = set(kept)
    changed = {at for at, look in enumerate(looks) if look not in still}
    holders: dict[str, list[int]] = defaultdict(list)
    for at in changed:
        for trait in _traits(shown[at]):
            holders[trait].append(at)
    sources = []
    for at, look in enumerate(kept):
        if look in alike:
            only, *others = alike[look].values()
            sources.append(None if others else only)
            continue
        # A changed item counts only where it stands, and if nothing in it points to another.
        pointers = {holders[t][0] for t in _traits(edited[at]) if len(holders[t]) == 1}
        is_sure = pointers == {at} or changed == {at}
        sources.append(original[at] if is_sure and len(edited) == len(original) else None)
    return sources


def _traits(item: Any) -> list[str]:
    pairs = item.items() if isinstance(item, dict) else ()
    return [canonical_json(pair) for pair in pairs if pair[1] != MASK]
