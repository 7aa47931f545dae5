"""What `Policy.explain` and `Policy.decide` report. Enforcing a policy needs neither."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_adapter.authoring import printable


@dataclass(frozen=True, slots=True)
class Explanation:
    """The rules for one tool."""

    tool: str
    """The tool's name."""
    env: str
    """The environment that the policy was loaded for."""
    allowed: bool | None
    """Whether it may be called, or None if that depends on the caller or the call."""
    lines: tuple[str, ...]
    """Each rule that concerns it, in words."""

    def __str__(self) -> str:
        verdict = {True: "allowed", False: "denied", None: "depends"}[self.allowed]
        title = f"{self.tool}{f' in {self.env}' if self.env else ''}: {verdict}"
        return "\n".join(map(printable, [title, *(f"  {line}" for line in self.lines)]))


@dataclass(frozen=True, slots=True)
class Finding:
    """What one rule made of a call."""

    rule: str
    """Its `name`, or else its place in the file, such as `rules[2]`."""
    line: str
    """The rule in words."""
    is_for_caller: bool
    """Whether the rule concerns this caller."""
    holds: bool | None
    """Whether its conditions hold; None when they are undecided."""
    why: str = ""
    """What left them undecided."""
    seen: Mapping[str, Any] = field(default_factory=dict)
    """The value of each part of the conditions that was read. Secrets are not masked."""
    is_shadow: bool = False
    """Whether the rule is only tried out, and not enforced."""
