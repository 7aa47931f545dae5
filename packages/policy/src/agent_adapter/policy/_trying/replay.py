"""What a policy would have decided on recorded runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agent_adapter import ToolSpec
from agent_adapter.errors import ConfigError, ToolArgsInvalid, ToolNotFound
from agent_adapter.runs import RunFolder
from agent_adapter.tracing import EventType

from .._conditions import Condition
from .._language.values import Undecided
from .._plans import selects
from .._policy import Policy
from .._verdicts import Decision, Verdict
from .bench import Caller, Tools

_NEVER_JUDGED = (ToolArgsInvalid.kind, ToolNotFound.kind)
_MASK = "***"


@dataclass
class Recorded:
    run_id: str
    owner: str
    call_id: str
    tool: str
    at: float
    arguments: Mapping[str, Any] | None = None
    result: Any = None
    has_result: bool = False
    decision: Decision = "allow"
    was_asked_by_policy: bool = False
    succeeded: bool = False
    was_judged: bool = True


@dataclass
class Replay:
    same: int = 0
    changed: list[tuple[Recorded, Verdict]] = field(default_factory=list)
    unknown: list[tuple[Recorded, str]] = field(default_factory=list)
    """Each call that the recording is not enough for, with what it lacks."""


async def replay(base: Policy, tools: Tools, folder: Path, callers: Mapping[str, Caller]) -> Replay:
    report, moment, lost_count = Replay(), 0.0, False
    policy = base.on_trial(clock=lambda: moment)
    for call in sorted(_recorded(folder), key=lambda call: call.at):
        try:
            spec = tools.get(call.tool)
        except ToolNotFound:
            report.unknown.append((call, "the tool is not among these"))
            continue
        moment, (caller, is_known) = call.at, _caller_of(call.owner, callers)
        ctx, arguments = caller.context(policy.spec, run_id=call.run_id), _unmasked(call.arguments)
        verdict = await policy.decide(spec, arguments or {}, ctx, validate=False)
        decided = verdict.shadow or verdict
        if lack := _lack(policy, spec, verdict, is_known, lost_count):
            report.unknown.append((call, lack))
        elif decided.decision == call.decision or _tool_asks(call, decided, tools):
            report.same += 1
        else:
            report.changed.append((call, decided))
        if call.succeeded and (lack or decided.decision != "deny"):
            result = _unmasked(call.result) if call.has_result else ...
            try:
                await policy.remember(spec, arguments or {}, ctx, result, validate=False)
            except Undecided:
                lost_count = True
    return report


def _lack(
    policy: Policy, spec: ToolSpec, verdict: Verdict, is_known: bool, lost_count: bool
) -> str:
    rules = [rule for rule in policy.spec.rules if selects(rule, spec)]
    conditions = [c for r in rules for c in (r.when, r.confirm) if isinstance(c, Condition)]
    reads = {name for condition in conditions for name in condition.functions}
    if not is_known and ("caller" in reads or any(rule.teams or rule.groups for rule in rules)):
        return "a run does not keep its caller's teams, groups and claims: give them in --callers"
    if lost_count and "calls" in reads:
        return "an earlier call could not be counted"
    decided = verdict.shadow or verdict
    is_sure = decided.decision == "deny" and any(
        finding.holds for finding in verdict.findings if finding.rule == decided.rule
    )
    return "" if is_sure else next((f.why for f in verdict.findings if f.holds is None), "")


def _tool_asks(call: Recorded, decided: Verdict, tools: Tools) -> bool:
    """The approval that the call had was the tool's own, which no policy lifts."""
    may_ask = tools.registry is None or tools.get(call.tool).confirm is not False
    is_own = may_ask and (not call.was_asked_by_policy or tools.get(call.tool).confirm is True)
    return (call.decision, decided.decision) == ("confirm", "allow") and is_own


def _caller_of(owner: str, callers: Mapping[str, Caller]) -> tuple[Caller, bool]:
    principal, user = "", owner
    if owner.startswith("principal:"):
        principal, _, user = owner.removeprefix("principal:").partition("/")
    ids = {"principal": unquote(principal), "user": user.removeprefix("user:")}
    known = callers.get(ids["user"]) or callers.get(ids["principal"]) or callers.get("*")
    return (known or Caller()).model_copy(update=ids), known is not None


def _unmasked(value: Any) -> Any:
    """Without the secrets that were masked, so that no rule takes the mask for their value."""
    if isinstance(value, Mapping):
        return {name: _unmasked(part) for name, part in value.items() if part != _MASK}
    return list(map(_unmasked, value)) if isinstance(value, list) else value


def _recorded(folder: Path) -> Iterator[Recorded]:
    runs = RunFolder(folder)
    if not (found := runs.refresh()):
        raise ConfigError(f"{folder} holds no recorded run: see agent_adapter.runs.record")
    for run in found:
        calls: list[Recorded] = []
        latest: dict[str, Recorded] = {}
        for event in runs.events(run.key):
            id, data = event["call_id"], event["data"]
            known = latest.get(id)
            # A parked call starts again when it is resumed.
            is_new = known is None or known.decision != "confirm" or known.succeeded
            if event["type"] == EventType.TOOL_START and is_new:
                known = latest[id] = Recorded(run.run_id, run.owner, id, data["tool"], event["ts"])
                calls.append(known)
            if known is not None:
                _note(known, event["type"], data)
        yield from (call for call in calls if call.was_judged)


def _note(call: Recorded, kind: str, data: Mapping[str, Any]) -> None:
    if isinstance(data.get("arguments"), Mapping):
        call.arguments = data["arguments"]
    if kind in (EventType.APPROVAL_REQUESTED, EventType.APPROVAL_DECIDED):
        call.decision = "confirm"
    elif kind == EventType.POLICY_DECIDED and not data["shadow"]:
        call.was_asked_by_policy |= data["decision"] == "confirm"
    elif kind in (EventType.TOOL_FINISH, EventType.TOOL_ERROR):
        call.succeeded = kind == EventType.TOOL_FINISH
        call.result, call.has_result = data.get("result"), "result" in data
        if call.decision == "allow":
            call.was_judged = (
                not data.get("replayed") and data.get("error_kind") not in _NEVER_JUDGED
            )
            call.decision = "deny" if data.get("status") == "denied" else "allow"
