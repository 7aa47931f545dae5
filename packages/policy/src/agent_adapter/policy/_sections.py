"""The parts that many policy files do without. `_spec` imports them when a file has one."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from agent_adapter import approval
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Action, Stage

from ._fields import (
    Amount,
    Count,
    Name,
    Names,
    OneOrMore,
    Part,
    Selection,
    Span,
    Text,
    not_a_flag,
)


class Approvers(Part):
    """Who must approve a call. Its own caller is never one of them."""

    users: Names | None = None
    """Reviewers' names, or globs of them."""
    groups: Names | None = None
    """Groups in the reviewer's `groups` claim, or globs of them."""
    count: Count | None = None
    """How many different people must approve; by default, one."""
    escalate_to: Names | None = None
    """More groups, which can approve once the call has waited `escalate_after_s`."""
    escalate_after_s: Span | None = None
    """Seconds from the request until then."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.users is self.groups is None and self.count is None:
            raise ValueError("this names nobody: give it users, groups or a count")
        try:
            self.rule()
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return self

    def rule(self) -> approval.Approvers:
        """The same, as the executor takes it."""
        return approval.Approvers.of(self.model_dump(exclude_none=True))


class GuardRule(Selection, defer_build=False):
    """A content guard on the selected tools, and on the selected callers' model calls."""

    guard: Text
    """pii, blocklist, presidio, nemo:FOLDER, or a name that the host passes in `guards=`."""
    on: OneOrMore[Stage] | None = None
    """The stages; by default the guard's own, without the model's if tools are selected."""
    action: Action | None = None
    """What follows a finding; by default the guard's own, which is block."""
    entities: OneOrMore[Text] | None = None
    """What to look for: kinds for pii, terms for blocklist, entities for presidio."""


class BudgetRule(Part):
    """A cap on spend in a scope, for good or in each UTC day or month."""

    max_usd: Amount
    """The cap."""
    name: Text = "budget"
    """Budgets with the same name, scope and period share their accounts."""
    scope: Literal["run", "thread", "global", "principal", "user", "team"] = "run"
    """Who shares an account."""
    per: Literal["day", "month"] | None = None
    """The period after which an account starts from zero."""
    on_exceed: Literal["warn", "stop"] = "stop"
    """Whether a call past the cap is stopped, or only logged."""
    store: Text = "memory"
    """memory, a store's URL, or a name that the host passes in `stores=`."""
    envs: Names | None = None
    """The environments in which it holds; by default, all."""


class RateRule(Part):
    """At most `calls` in `per` seconds, for a kind of tool or for `llm`."""

    kind: Name
    """The kind of tool, or `llm` for model calls."""
    calls: Annotated[int, Field(ge=1), BeforeValidator(not_a_flag)]
    """The number of calls."""
    per: Span
    """The span, in seconds."""
    envs: Names | None = None
    """The environments in which it holds; by default, all."""
    optional: bool = False
    """There may be no tool of this kind."""


class LimitsRule(Part):
    """What one run may do."""

    max_calls: Count | None = None
    """The most tool calls."""


class MemoryRule(Part):
    """How long memories are kept, and whether a model may save one."""

    retention_days: Span | None = None
    """After how many days a memory is deleted."""
    save: Literal["allow", "confirm", "deny"] = "allow"
    """Whether a model may save a memory, must ask first, or may not."""


class SandboxRule(Part):
    """What a sandbox must be for its tool to be allowed."""

    require_isolated: bool = False
    """Whether it must be isolated from the host."""
    deny_network: bool = False
    """Whether it must have no network."""
