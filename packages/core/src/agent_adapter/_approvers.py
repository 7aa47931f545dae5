"""Who may approve a call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Any, Protocol

from agent_adapter._checks import require_amount, require_count
from agent_adapter.errors._base import ConfigError


class Voter(Protocol):
    decided_by: str
    groups: tuple[str, ...]
    waited_s: float


@dataclass(frozen=True, kw_only=True)
class Approvers:
    """The people who must approve a call. Its own caller is never one of them.

    Args:
        users: Reviewers' names, or globs of them.
        groups: Groups in a reviewer's `groups` claim, or globs of them. With neither users nor
            groups, any named person counts.
        count: How many different people must approve.
        escalate_to: More groups, which count once the call has waited `escalate_after_s`.
        escalate_after_s: Seconds from the request until then.

    Raises:
        ConfigError: A value has the wrong type, or the count could never be met.
    """

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    count: int = 1
    escalate_to: tuple[str, ...] = ()
    escalate_after_s: float | None = None

    def __post_init__(self) -> None:
        for name in ("users", "groups", "escalate_to"):
            given = [value] if isinstance(value := getattr(self, name), str) else value
            if not isinstance(given, Iterable) or not all(isinstance(n, str) and n for n in given):
                raise ConfigError(f"the {name} of approvers are a list of names")
            vars(self)[name] = tuple(given)
        require_count("the count of approvers", self.count)
        if bool(self.escalate_to) != (self.escalate_after_s is not None):
            raise ConfigError("approvers take escalate_to and escalate_after_s together")
        if self.escalate_after_s is not None:
            require_amount("escalate_after_s", self.escalate_after_s)
        is_open = self.groups or self.escalate_to or {*"".join(self.users)} & {*"*?["}
        if not is_open and 0 < len({user.casefold() for user in self.users}) < self.count:
            raise ConfigError(f"approvers name fewer users than their count of {self.count}")

    @classmethod
    def of(cls, given: Approvers | Mapping[str, Any]) -> Approvers:
        """Return `given` as `Approvers`.

        Args:
            given: The approvers, or a mapping of their fields.

        Raises:
            ConfigError: The mapping has a key that is not a field.
        """
        known = [field.name for field in fields(cls)]
        if isinstance(given, Mapping) and given.keys() <= {*known}:
            return cls(**given)
        if not isinstance(given, Approvers):
            raise ConfigError(f"approvers are a mapping with some of the keys {', '.join(known)}")
        return given

    def include(self, vote: Voter) -> bool:
        """Whether this person is one of them.

        Args:
            vote: Who approves, with their groups and how long the request had waited.
        """
        is_late = self.escalate_after_s is not None and vote.waited_s >= self.escalate_after_s
        groups = (*self.groups, *self.escalate_to) if is_late else self.groups
        is_named = _any_match([vote.decided_by], self.users) or _any_match(vote.groups, groups)
        return is_named or not (self.users or self.groups)

    def __str__(self) -> str:
        named = " or ".join([*self.users, *(f"the group {group}" for group in self.groups)])
        if self.count == 1:
            return named or "a named person"
        return f"{self.count} people" + (f" from {named}" if named else "")


def unmet(
    rules: Iterable[Approvers], votes: Sequence[Voter], requester: Iterable[str | None]
) -> list[Approvers]:
    """The rules for which `votes` are not enough."""
    barred = {"", *(name.casefold() for name in requester if name)}
    return [
        rule
        for rule in rules
        if len({v.decided_by.casefold() for v in votes if rule.include(v)} - barred) < rule.count
    ]


def _any_match(names: Iterable[str], globs: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in globs)
