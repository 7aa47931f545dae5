"""How much of a file or a search a model is shown at once."""

from __future__ import annotations

from collections.abc import Iterable

_MAX_CHARS = 40_000
_MAX_LINE = 2000


def page(lines: Iterable[str], limit: int, advice: str) -> str:
    shown: list[str] = []
    size = 0
    for line in lines:
        if len(shown) == limit or size > _MAX_CHARS:
            shown.append(f"[cut: {advice}]")
            break
        shown.append(line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]} [line cut]")
        size += len(shown[-1])
    return "\n".join(shown)
