"""What a policy decides for a call, and why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from agent_adapter.approval import Approvers

if TYPE_CHECKING:
    from ._reports import Finding

Decision = Literal["allow", "confirm", "deny"]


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
