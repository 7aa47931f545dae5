"""A rule that skips the question inside stated bounds, once a person has accepted it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pprint import pformat
from typing import Any, Literal, Self

from pydantic import FiniteFloat, ValidationError, model_validator

from agent_adapter import ToolCall, ToolContext
from agent_adapter.authoring import Record, checks_types, printable, require_type
from agent_adapter.errors import ConfigError

from ._history import is_number, is_same

_DAY_S = 86400


class Condition(Record):
    """The bounds of one argument."""

    field: str
    """The argument's name."""
    op: Literal["==", "in", "between"]
    """Whether it must equal a value, be in a set, or lie between two numbers, inclusive."""
    values: tuple[str | int | float | bool, ...]
    """That value, set or pair."""

    @model_validator(mode="after")
    def _has_its_values(self) -> Self:
        if self.op == "between":
            are_numbers = all(is_number(v) and math.isfinite(float(v)) for v in self.values)
            if len(self.values) != 2 or not are_numbers:
                raise ValueError("'between' takes two finite numbers")
        elif not self.values or (self.op == "==" and len(self.values) > 1):
            raise ValueError("'==' takes one value, and 'in' one or more")
        return self

    def holds(self, value: Any) -> bool:
        """Whether `value` is inside the bounds.

        Args:
            value: The argument of a call.
        """
        if self.op == "between":
            return is_number(value) and bool(self.values[0] <= value <= self.values[1])
        return any(is_same(value, allowed) for allowed in self.values)

    def describe(self) -> str:
        """The bounds in a few words."""
        separator = " and " if self.op == "between" else ", "
        listed = separator.join(map(repr, self.values))
        return f"{self.field} {self.op} {f'[{listed}]' if self.op == 'in' else listed}"


class RuleEvidence(Record):
    """What a proposal rests on."""

    approved: int
    """The approvals inside its bounds."""
    denied: int
    """The refusals and edits inside its bounds."""
    denied_outside: int
    """Those outside its bounds."""
    deciders: tuple[str, ...]
    """Who gave those approvals."""
    first_decided_at: float
    """When the first of those approvals was given, in seconds since 1970."""
    last_decided_at: float
    """When the last was given."""
    sample: tuple[str, ...]
    """The ids of some of the approved requests."""


class ProposedRule(Record):
    """Do not ask about `tool` while every condition holds. It does nothing until `accept`."""

    tool: str
    """The tool's name."""
    conditions: tuple[Condition, ...]
    """The bounds of each argument."""
    evidence: RuleEvidence
    """The decisions that it rests on."""
    review_days: float
    """For how many days it holds once it is accepted."""

    def describe(self) -> str:
        """The rule and its evidence, on one line."""
        bounds = " and ".join(c.describe() for c in self.conditions) or "it has no arguments"
        seen = self.evidence
        return printable(
            f"skip approval of {self.tool} when {bounds}: {seen.approved} approved by "
            f"{', '.join(seen.deciders)}; {seen.denied} denied inside these bounds, and "
            f"{seen.denied_outside} outside; review after {self.review_days:g} days"
        )


@dataclass(frozen=True, slots=True)
class RuleConfirm:
    """A `confirm=` rule that asks about every call but those of `tool` inside the bounds.

    It also asks when an argument has no condition, and always from the time `review_by`.
    """

    tool: str
    """The tool's name."""
    conditions: tuple[Condition, ...]
    """The bounds of each argument."""
    review_by: float
    """When the rule lapses, in seconds since 1970."""
    clock: Callable[[], float] = time.time
    """Gives the time."""

    def __call__(self, call: ToolCall, ctx: ToolContext) -> bool:
        is_current = call.name == self.tool and self.clock() < self.review_by
        return not (is_current and covers(self.conditions, call.arguments))


def covers(conditions: tuple[Condition, ...], arguments: Mapping[str, Any]) -> bool:
    given = without_nulls(arguments)
    has_shape = given.keys() == {condition.field for condition in conditions}
    return has_shape and all(c.holds(given[c.field]) for c in conditions)


def without_nulls(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


@dataclass(frozen=True, slots=True)
class AcceptedRule:
    """An accepted rule: commit its `code` or `config`, and give the tool its `confirm`."""

    rule: ProposedRule
    """What was proposed."""
    accepted_by: str
    """Who accepted it."""
    accepted_at: float
    """When, in seconds since 1970."""
    config: dict[str, Any]
    """The rule as JSON data, for `confirm_from_config`."""
    code: str
    """The rule as Python source."""
    confirm: RuleConfirm
    """The rule itself, for the tool's `confirm=`."""


class _Config(Record):
    version: Literal[1] = 1
    tool: str
    conditions: tuple[Condition, ...]
    accepted_by: str
    review_by: FiniteFloat


@checks_types
def accept(rule: ProposedRule, *, accepted_by: str) -> AcceptedRule:
    """Record that a person accepts `rule`. No tool changes until it is given the `confirm`.

    Args:
        rule: One that `propose_rules` gave.
        accepted_by: The person who accepts it.

    Raises:
        ConfigError: `accepted_by` is blank.
    """
    require_type("rule", rule, ProposedRule)
    if not isinstance(accepted_by, str) or not accepted_by.strip():
        raise ConfigError("accepted_by must name the person who accepts the rule")
    now = time.time()
    config = _Config(
        tool=rule.tool,
        conditions=rule.conditions,
        accepted_by=accepted_by,
        review_by=now + rule.review_days * _DAY_S,
    ).model_dump(mode="json")
    code = (
        "from agent_adapter.approval import confirm_from_config\n\n"
        f"# {rule.describe()}\n"
        f"confirm = confirm_from_config({pformat(config, sort_dicts=False)})\n"
    )
    return AcceptedRule(rule, accepted_by, now, config, code, confirm_from_config(config))


def confirm_from_config(config: Mapping[str, Any]) -> RuleConfirm:
    """The `confirm=` rule for the `config` of an `AcceptedRule`.

    Args:
        config: What was committed.

    Raises:
        ConfigError: It is not such a config.
    """
    try:
        read = _Config.model_validate(config)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors())
        raise ConfigError(f"this is not an accepted rule's config: {'; '.join(faults)}") from None
    return RuleConfirm(read.tool, read.conditions, read.review_by)
