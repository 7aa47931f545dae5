"""What a policy decides for a call, and why."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agent_adapter.approval import Approvers

Decision = Literal["allow", "confirm", "deny"]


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


class Ask(NamedTuple):
    """One rule's demand for an approval, from anyone unless it names approvers."""

    rule: str
    """The rule's name."""
    reason: str
    """What reviewers read."""
    approvers: Approvers | None = None
    """Who must approve, if the rule says."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """A policy's answer for one call. The tool's own `confirm` is not part of it."""

    decision: Decision
    """Whether the call is allowed, denied, or needs approval."""
    rule: str = ""
    """The rule that decided; `default` when none did."""
    reason: str = ""
    """Why."""
    asks: tuple[Ask, ...] = ()
    """Each rule's demand for an approval."""
    is_passing: bool = False
    """It rests on a fact that failed, so asking again may give another."""
    shadow: Verdict | None = None
    """What the policy would decide with its shadow rules enforced, if that differs."""
    findings: tuple[Finding, ...] = ()
    """What each rule made of the call. Only `Policy.decide` gives them."""
