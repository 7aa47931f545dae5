"""From a file, a dict or a spec to a policy."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from agent_adapter.authoring import checks_types

from ._callers import TeamOf
from ._documents import read_document
from ._errors import Fault, PolicyError
from ._facts import Fact
from ._faults import faults_in
from ._policy import Policy
from ._spec import PolicySpec

if TYPE_CHECKING:
    from agent_adapter.hooks import ContentGuard
    from agent_adapter.hooks.builtin.budgets import BudgetStore

PolicySource = str | os.PathLike[str] | Mapping[str, Any] | PolicySpec
_SECTIONS = (
    "rules",
    "guards",
    "budgets",
    "rate_limits",
    "relax",
    "limits",
    "memory",
    "sandbox",
    "facts",
)


@checks_types
def load_policy(
    source: PolicySource,
    *,
    env: str | None = None,
    allow_relax: bool = False,
    guards: Mapping[str, ContentGuard] | None = None,
    stores: Mapping[str, BudgetStore] | None = None,
    team_of: TeamOf | None = None,
    facts: Mapping[str, Fact] | None = None,
    clock: Callable[[], float] = time.time,
) -> Policy:
    """The policy in a YAML, TOML or JSON file, a dict or a `PolicySpec`.

    Args:
        source: The file's path, or its data.
        env: The environment; by default, that in `AA_ENV`.
        allow_relax: Accept a policy whose `relax` loosens what the code set.
        guards: Your own guards, by the names that the policy uses.
        stores: Your own budget stores, likewise.
        team_of: A context -> its caller's team or teams, in place of the policy's `team_key`.
        facts: Your own functions, sync or async, by the names that conditions call them.
        clock: Seconds since the epoch, for `now()` and the windows of `calls()`.

    Raises:
        PolicyError: With each fault, its line and the nearest valid name.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> from agent_adapter.policy import load_policy
        >>> policy = load_policy({"rules": [{"tools": "add", "allow": False, "when": "a > 100"}]})
        >>> call = aa.ToolCall(name="add", arguments={"a": 500, "b": 2})
        >>> aa.Executor(tools, policy=policy).run_call_sync(call).status
        'denied'
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    data, line_of = (source, None) if path is None else read_document(path)
    name = "" if path is None else str(path)
    try:
        return Policy(
            data if isinstance(data, PolicySpec) else _validated(data),
            env=env,
            source=name,
            allow_relax=allow_relax,
            guards=guards,
            stores=stores,
            team_of=team_of,
            base_dir=path and path.absolute().parent,
            facts=facts,
            clock=clock,
            line_of=line_of,
        )
    except PolicyError as error:
        raise PolicyError.listing(name, error.faults, line_of) from None


def _validated(data: Any) -> PolicySpec:
    if not isinstance(data, Mapping):
        got = "nothing" if data in (None, "") else type(data).__name__
        raise PolicyError.listing(
            "", [Fault((), f"it must map keys such as rules to values, got {got}")]
        )
    # A section whose items are all commented out is left with no value.
    given = {k: v for k, v in data.items() if k != "$schema" and (k not in _SECTIONS or _is_set(v))}
    try:
        return PolicySpec.model_validate(given)
    except ValidationError as error:
        raise PolicyError.listing("", faults_in(error, given)) from None


def _is_set(value: Any) -> bool:
    return value is not None and value != ""
