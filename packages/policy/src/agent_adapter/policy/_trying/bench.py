"""What trials share: the tools, the callers, and verdicts in words."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from pydantic import Field

from agent_adapter import Principal, Registry, ToolContext, ToolSpec, spec_from_schema
from agent_adapter.authoring import printable, to_jsonable
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import redact

from .._fields import Names, Part
from .._reports import Finding
from .._spec import PolicySpec
from .._verdicts import Verdict

_MAX_SHOWN = 200


class Caller(Part):
    """Who makes a call that is tried."""

    user: str = ""
    principal: str = ""
    teams: Names | None = None
    groups: Names | None = None
    scopes: Names | None = None
    claims: dict[str, Any] = Field(default_factory=dict)

    def context(self, spec: PolicySpec, **more: Any) -> ToolContext:
        principal = None
        if self.principal or self.claims or self.scopes:
            scopes = frozenset(self.scopes or ())
            principal = Principal(self.principal or self.user or "caller", scopes, self.claims)
        extras = {spec.team_key: self.teams, spec.groups_key: self.groups}
        return ToolContext(user_id=self.user, principal=principal, extras=extras, **more)


class Tools:
    """Those of a registry; or without one, any that is named, which then takes any arguments."""

    def __init__(self, registry: Registry | None, policy: PolicySpec) -> None:
        self.registry, self._named = registry, dict[str, ToolSpec]()
        if registry is None and any(r.kinds or r.tags or r.effects for r in policy.rules):
            raise ConfigError("the policy selects by kinds, tags or effects, so it needs --tools")

    def get(self, name: str) -> ToolSpec:
        if self.registry is not None:
            return self.registry.get(name)
        if name not in self._named:
            schema = {"type": "object", "additionalProperties": True}
            self._named[name] = spec_from_schema(name, "Known by its name.", schema, dict)
        return self._named[name]


def no_answer(*arguments: Any, **keywords: Any) -> Any:
    """Stands in for a fact that is known only by its name."""
    raise LookupError


def verdict_line(verdict: Verdict) -> str:
    line = f"{verdict.decision} by {verdict.rule}" + f": {verdict.reason}" * bool(verdict.reason)
    in_shadow = f" (in shadow: {verdict_line(verdict.shadow)})" if verdict.shadow else ""
    return printable(line + in_shadow)


def finding_lines(verdict: Verdict) -> Iterator[str]:
    for finding in verdict.findings:
        states = {True: "holds", False: "does not hold", None: f"is undecided: {finding.why}"}
        state = states[finding.holds] if finding.is_for_caller else "is not for this caller"
        yield printable(f"{finding.rule} {state}")
        yield printable(f"  {finding.line.removeprefix(f'{finding.rule}: ')}")
        for part, value in _seen(finding).items():
            text = json.dumps(value, ensure_ascii=False)
            yield printable(f"  {part} = {text[:_MAX_SHOWN]}{'...' * (len(text) > _MAX_SHOWN)}")


def as_json(verdict: Verdict) -> dict[str, Any]:
    rules = [
        {"rule": f.rule, "for_caller": f.is_for_caller, "holds": f.holds, "why": f.why}
        | {"seen": _seen(f), "shadow": f.is_shadow}
        for f in verdict.findings
    ]
    own = {"decision": verdict.decision, "rule": verdict.rule, "reason": verdict.reason}
    return own | {"shadow": verdict.shadow and verdict.shadow.decision, "rules": rules}


def _seen(finding: Finding) -> dict[str, Any]:
    shown: dict[str, Any] = redact({part: _plain(value) for part, value in finding.seen.items()})
    return shown


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral() and value.is_finite() else float(value)
    if isinstance(value, timedelta):
        return str(value)
    if isinstance(value, Mapping):
        is_data = isinstance(value, dict)
        return {name: _plain(part) for name, part in value.items()} if is_data else repr(value)
    is_list = isinstance(value, Sequence) and not isinstance(value, str)
    return [_plain(item) for item in value] if is_list else to_jsonable(value)
