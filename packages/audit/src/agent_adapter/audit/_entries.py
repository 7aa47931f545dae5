"""Which events are logged, and what is kept of each."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_adapter.authoring import to_jsonable
from agent_adapter.cache import canonical_json
from agent_adapter.tracing import Event, EventType

_DECISION = ("tool", "approval_id", "approved", "decided_by", "edited", "approvers", "grant_id")
_GUARD = ("tool", "guard", "stage", "action", "kinds", "count")
_OUTCOME = ("tool", "status", "error_kind", "exception", "attempts", "replayed")
# Named keys only, so that a new key of an event cannot bring content into the log.
_KEPT: dict[str, tuple[str, ...]] = {
    EventType.AGENT_RUN: ("agent", "status", "error_kind", "model_calls", "cached_calls", "tokens"),
    EventType.APPROVAL_REQUESTED: ("tool", "approval_id"),
    EventType.APPROVAL_STORED: (*_DECISION, "is_final"),
    EventType.APPROVAL_DECIDED: _DECISION,
    EventType.APPROVAL_SETTLED: ("tool", "approval_id", "status", "decided_by"),
    EventType.APPROVAL_EXPIRED: ("tool", "approval_id"),
    EventType.APPROVAL_ESCALATED: ("tool", "approval_id", "groups"),
    EventType.GRANT_CREATED: ("tool", "approval_id", "grant_id", "decided_by", "expires_at"),
    EventType.GRANT_REVOKED: ("tool", "grant_id", "decided_by"),
    EventType.CALLS_PAUSED: ("tool", "decided_by"),
    EventType.CALLS_UNPAUSED: ("tool", "decided_by"),
    EventType.CALLER_EXPORTED: ("count", "decided_by"),
    EventType.CALLER_ERASED: ("count", "decided_by"),
    EventType.LOGIN_FAILED: ("reason", "count"),
    EventType.BUDGET_EXCEEDED: ("budget", "scope", "spent_usd", "max_usd", "action"),
    EventType.GUARDRAIL_BLOCKED: _GUARD,
    EventType.GUARDRAIL_FLAGGED: _GUARD,
    EventType.MEMORY_DELETED: ("backend", "count", "id"),
    EventType.MEMORY_EXPORTED: ("backend", "count"),
    EventType.POLICY_DECIDED: ("tool", "rule", "decision", "shadow"),
    EventType.POLICY_APPLIED: ("source", "env", "digest"),
    "tool.requested": ("tool",),
    "settings.loaded": ("source", "digest", "lock"),
    "settings.refused": ("source",),
    "lock.changed": ("source", "tool", "change", "digest"),
}
_ENDS = (EventType.TOOL_FINISH, EventType.TOOL_ERROR)
_REFUSED_KINDS = ("run-limit-exceeded", "recovery-needs-decision", "paused")
_MAX_RUNNING = 10_000


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One fact, before it is signed: what happened, when, and in which run and call."""

    action: str
    """What happened, such as "tool.denied"."""
    ts: float
    """When, in seconds since 1970."""
    run_id: str = ""
    """The id of the run."""
    call_id: str = ""
    """The id of the call."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """The facts that go with it."""
    source: str = "sdk"
    """What logged it."""
    owner: str = field(default="", kw_only=True, repr=False, compare=False)
    """Who the digest in `data["caller"]` stands for. Feeds get it, and the log never does."""


class Selector:
    """Turns events into entries, and follows each approved call to its outcome."""

    def __init__(self, digest: Callable[[str], str], all_calls: bool) -> None:
        self._digest, self._all_calls = digest, all_calls
        self._lock = threading.Lock()
        self._approved: dict[tuple[str, str, str], str] = {}

    def entry_for(self, event: Event) -> AuditEntry | None:
        action, facts = event.type, event.data
        if action in _ENDS:
            return self._outcome(event)
        if action not in _KEPT or (facts.get("decision") == "allow" and not self._all_calls):
            return None
        if action == EventType.APPROVAL_DECIDED and facts.get("approved"):
            self._follow(event)
        data = self._facts(event, _KEPT[action])
        if action == EventType.LOGIN_FAILED and facts.get("client"):
            data["client"] = self._digest(facts["client"])
        if isinstance(scope := facts.get("scope"), Mapping):
            data["scope"] = {part: self._digest(name) for part, name in scope.items() if name}
        for key in ("input", "text") if action == EventType.AGENT_RUN else ("arguments",):
            if key in facts:
                data[f"{key}_digest"] = self._digest(canonical_json(to_jsonable(facts[key])))
        return AuditEntry(action, event.ts, event.run_id, event.call_id, data, owner=event.owner)

    def _outcome(self, event: Event) -> AuditEntry | None:
        facts, approval_id = event.data, None
        if self._approved:
            with self._lock:
                approval_id = self._approved.pop((event.owner, event.run_id, event.call_id), None)
        is_denied = facts.get("status") == "denied"
        is_wanted = is_denied or approval_id or self._all_calls
        if not (is_wanted or facts.get("error_kind") in _REFUSED_KINDS):
            return None
        data = self._facts(event, _OUTCOME)
        if approval_id:
            data["approval_id"] = approval_id
        action = "tool.denied" if is_denied else event.type
        return AuditEntry(action, event.ts, event.run_id, event.call_id, data, owner=event.owner)

    def _facts(self, event: Event, kept: tuple[str, ...]) -> dict[str, Any]:
        facts, data = event.data, {}
        for key in kept:
            if key in facts and facts[key] is not None:
                data[key] = facts[key]
        if event.owner:
            data["caller"] = self._digest(event.owner)
        return data

    def _follow(self, event: Event) -> None:
        with self._lock:
            self._approved[event.owner, event.run_id, event.call_id] = event.data["approval_id"]
            if len(self._approved) > _MAX_RUNNING:
                del self._approved[next(iter(self._approved))]
                self._all_calls = True  # or that call's outcome would go unlogged


def is_refusal(entry: AuditEntry) -> bool:
    """Whether `entry` is of something that was stopped; stopping calls does not end those."""
    if entry.action in ("tool.denied", EventType.TOOL_ERROR):
        return not entry.data.get("attempts") and "approval_id" not in entry.data
    return entry.action in (
        EventType.LOGIN_FAILED,
        EventType.BUDGET_EXCEEDED,
        EventType.GUARDRAIL_BLOCKED,
    )
