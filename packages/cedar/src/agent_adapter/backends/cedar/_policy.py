"""A call as a Cedar request."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import cedarpy

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.authoring import checks_types, suggestion, to_jsonable
from agent_adapter.errors import ConfigError, PolicyDenied
from agent_adapter.exec import PolicyBase
from agent_adapter.files import read_text
from agent_adapter.hooks import ToolInvocation

# In Cedar's JSON these make an object an entity, an IP address or a decimal.
_ESCAPES = frozenset({"__entity", "__extn", "__expr"})
_LONGS = range(-(2**63), 2**63)
_FAILED_POLICY = re.compile(r"policy `(\w+)`")
_log = logging.getLogger("agent_adapter.policy")


@checks_types
class CedarPolicy(PolicyBase):
    """Allows a call only if a `permit` matches, no `forbid` does, and no policy fails.

    Args:
        policies: Cedar text, or the `Path` of a file of it.
        entities: More entities in Cedar's JSON, such as the groups that groups are in.
        namespace: Goes before the types `User`, `Group`, `Tool` and `Action`.

    Raises:
        ConfigError: Cedar refuses the policies or the entities.
    """

    def __init__(
        self,
        policies: str | Path,
        *,
        entities: Sequence[Mapping[str, Any]] = (),
        namespace: str = "",
    ) -> None:
        text = read_text(policies) if isinstance(policies, Path) else policies
        try:
            self._policies = cedarpy.PolicySet.from_str(text)
            self._entities = cedarpy.Entities.from_json_str(json.dumps(list(entities)))
        except ValueError as error:
            raise ConfigError(f"Cedar refuses the policies or the entities: {error}") from None
        self._parsed = json.loads(cedarpy.policies_to_json_str(text))["staticPolicies"]
        self._prefix = f"{namespace}::" if namespace else ""
        uids = (entity["uid"].get("__entity", entity["uid"]) for entity in entities)
        self._given = {(uid["type"], uid["id"]) for uid in uids}
        self._expected: set[str] | None = set()  # None once they have been checked

    def meet(self, tools: Iterable[ToolSpec], /) -> None:
        """Refuse a `forbid` for an action that is no tool, unless it has `@optional`.

        Raises:
            ConfigError: There is such a `forbid`.
        """
        if names := {spec.name for spec in tools}:
            for problem in self._unmatched(names):
                raise ConfigError(problem)
            self._expected = None

    def expect(self, spec: ToolSpec, /) -> None:
        """Learn of a governed tool. The first call logs each `forbid` that names no such tool."""
        if (expected := self._expected) is not None:
            expected.add(spec.name)

    def _unmatched(self, names: set[str]) -> Iterator[str]:
        for id, policy in self._parsed.items():
            if policy["effect"] != "forbid" or "optional" in policy.get("annotations", ()):
                continue
            scope = policy["action"]
            for action in [scope["entity"]] if "entity" in scope else scope.get("entities", ()):
                is_ours = action["type"] == f"{self._prefix}Action"
                is_known = action["id"] in names or (action["type"], action["id"]) in self._given
                if is_ours and not is_known:
                    hint = suggestion(action["id"], names) or "; if that is meant, add @optional"
                    yield (
                        f"the Cedar policy {self._name(id)} forbids {action['id']!r}, "
                        f"which is no tool{hint}"
                    )

    def check(self, inv: ToolInvocation, /) -> None:
        """Ask Cedar about a call.

        Raises:
            PolicyDenied: It does not allow the call, or cannot decide it.
        """
        spec = inv.spec
        if expected := self._expected:
            self._expected = None
            for problem in self._unmatched(expected | {spec.name}):
                _log.warning("%s", problem)
        try:
            answer = self._answer(spec, inv.arguments, inv.ctx)
        except ValueError:
            raise PolicyDenied("Cedar cannot read this call's values", tool=spec.name) from None
        reasons = answer.diagnostics.reasons
        # Cedar skips a policy that fails, which would let a call past a `forbid`.
        for error in answer.diagnostics.errors:
            rule = self._name(found[1]) if (found := _FAILED_POLICY.search(error)) else "cedar"
            raise PolicyDenied(f"the policy {rule} is undecided", tool=spec.name, rule=rule)
        if not answer.allowed:
            rule = min(reasons, default="default")
            reason = self._note(rule, "reason") or "no Cedar policy permits it"
            raise PolicyDenied(reason, tool=spec.name, rule=self._name(rule))
        for id in sorted(reasons):
            if (question := self._note(id, "confirm")) is not None:
                inv.require_approval(question or f"the policy {self._name(id)} asks for approval")

    def _answer(
        self, spec: ToolSpec, arguments: Mapping[str, Any], ctx: ToolContext
    ) -> cedarpy.AuthzResult:
        caller = ctx.principal
        claims = {} if caller is None else to_jsonable(caller.claims)
        user = {
            "uid": self._uid("User", ctx.user_id or (caller.id if caller else "")),
            "attrs": _value({"claims": claims, "scopes": sorted(caller.scopes) if caller else []}),
            "parents": [self._uid("Group", group) for group in (caller.groups if caller else ())],
        }
        traits = {
            "kind": spec.kind,
            "tags": sorted(spec.tags),
            "effects": spec.effects or "unknown",
        }
        tool = {"uid": self._uid("Tool", spec.name), "attrs": traits, "parents": []}
        request = {
            "principal": user["uid"],
            "action": self._uid("Action", spec.name),
            "resource": tool["uid"],
            "context": _value({"arguments": arguments, "state": to_jsonable(ctx.state)}),
        }
        own = [one for one in (user, tool) if tuple(one["uid"].values()) not in self._given]
        entities = self._entities.with_added_json_str(json.dumps(own))
        return cedarpy.is_authorized(request, self._policies, entities)

    def _uid(self, kind: str, id: str) -> Any:
        return {"type": self._prefix + kind, "id": id}

    def _note(self, id: str, key: str) -> str | None:
        notes = self._parsed.get(id, {}).get("annotations", {})
        return notes[key] or "" if key in notes else None

    def _name(self, id: str) -> str:
        return self._note(id, "id") or id


def _value(value: Any) -> Any:
    """JSON as Cedar's values, which have no null and no float."""
    if isinstance(value, Mapping):
        if not _ESCAPES.isdisjoint(value):
            raise ValueError
        return {name: _value(part) for name, part in value.items() if part is not None}
    if isinstance(value, list):
        return [_value(item) for item in value if item is not None]
    if isinstance(value, float) and abs(value) < 9e14 and round(value, 4) == value:
        return {"__extn": {"fn": "decimal", "arg": f"{Decimal(repr(value)):.4f}"}}
    # As text, a number that Cedar cannot hold fails each policy that orders it.
    is_unfit = isinstance(value, float) or (isinstance(value, int) and value not in _LONGS)
    return repr(value) if is_unfit else value
