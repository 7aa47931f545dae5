"""What can be wrong with a policy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from agent_adapter.authoring import printable
from agent_adapter.errors import ConfigError

Place = tuple[str | int, ...]
LineOf = Callable[[Place], int | None]


class Fault(NamedTuple):
    place: Place
    message: str


class PolicyError(ConfigError):
    """A policy is refused whole, for each of its `problems`; none of it applies."""

    kind = "policy-invalid"
    problems: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()

    @classmethod
    def listing(
        cls,
        source: str,
        faults: Iterable[Fault],
        line_of: LineOf | None = None,
        *,
        what: str = "policy",
    ) -> Self:
        """The error for these faults of the policy in `source`.

        Args:
            source: The file's name.
            faults: Each fault, with its path of keys.
            line_of: Gives the line in the file for a path of keys.
            what: What to call the file.
        """
        listed = tuple(faults)
        problems = []
        for place, message in listed:
            line = line_of(place) if line_of is not None and place else None
            where = [f"line {line}"] * bool(line) + [named(place)] * bool(place)
            problems.append(printable(f"{', '.join(where)}: {message}" if where else message))
        separator = " " if len(problems) == 1 else "\n  - "
        title = f"the {what} {source}".rstrip()
        error = cls(f"{title} is refused:" + "".join(separator + problem for problem in problems))
        error.problems, error.faults = tuple(problems), listed
        return error


class ConditionError(ConfigError, ValueError):
    """A condition cannot be parsed, or cannot be decided for a call's arguments."""

    kind = "condition-invalid"


def named(place: Place) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place).removeprefix(".")
