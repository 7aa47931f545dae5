"""What a Claude model accepts, going by the version in its name."""

from __future__ import annotations

import re
from dataclasses import dataclass

_VERSION = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?")


@dataclass(frozen=True, slots=True)
class Generation:
    """The defaults are for a name with no version, such as a gateway's alias."""

    has_strict_schemas: bool = True
    has_adaptive_thinking: bool = True
    takes_forced_calls: bool = True
    binds_thinking: bool = True
    """Thinking is valid only after the very system text, tools and messages that it followed."""
    no_thinking: str = "disabled"
    """The type of `thinking` that turns it off."""


def generation_of(model: str) -> Generation:
    """The rules for `model`."""
    if (found := _VERSION.search(model)) is None:
        return Generation()
    version = (int(found[2]), int(found[3] or 0))
    is_newer = version >= ((5, 1) if found[1] in ("fable", "mythos") else (5, 5))
    return Generation(
        has_strict_schemas=version >= (4, 5),
        has_adaptive_thinking=version >= (4, 6),
        takes_forced_calls=not is_newer,
        binds_thinking=is_newer,
        no_thinking="between_tools" if (found[1], version) == ("sonnet", (5, 5)) else "disabled",
    )
