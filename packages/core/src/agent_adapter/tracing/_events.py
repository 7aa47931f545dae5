"""Trace events and their catalogue."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from agent_adapter._redaction import MASK
from agent_adapter._scope import Scope
from agent_adapter.errors import ConfigError


class _Context(Protocol):
    """What an event takes from a `ToolContext`."""

    run_id: str
    call_id: str
    parent_call_id: str
    scope: Scope | None

    @property
    def owner(self) -> str: ...


class EventType:
    """The types of the product's own events; any other type starts with `custom.`."""

    TOOL_START = "tool.start"
    TOOL_PROGRESS = "tool.progress"
    TOOL_RETRY = "tool.retry"
    TOOL_FINISH = "tool.finish"
    TOOL_ERROR = "tool.error"
    APPROVAL_REQUESTED = "approval.requested"
    APPROVAL_STORED = "approval.stored"
    APPROVAL_DECIDED = "approval.decided"
    APPROVAL_SETTLED = "approval.settled"
    APPROVAL_EXPIRED = "approval.expired"
    APPROVAL_ESCALATED = "approval.escalated"
    GRANT_CREATED = "grant.created"
    GRANT_REVOKED = "grant.revoked"
    CALLS_PAUSED = "calls.paused"
    CALLS_UNPAUSED = "calls.unpaused"
    CALLER_EXPORTED = "caller.exported"
    CALLER_ERASED = "caller.erased"
    LOGIN_FAILED = "login.failed"
    CACHE_HIT = "cache.hit"
    CACHE_MISS = "cache.miss"
    LLM_START = "llm.start"
    LLM_FINISH = "llm.finish"
    LLM_ERROR = "llm.error"
    LLM_FALLBACK = "llm.fallback"
    BUDGET_EXCEEDED = "budget.exceeded"
    GUARDRAIL_BLOCKED = "guardrail.blocked"
    GUARDRAIL_FLAGGED = "guardrail.flagged"
    POLICY_APPLIED = "policy.applied"
    POLICY_DECIDED = "policy.decided"
    CONTEXT_COMPRESSED = "context.compressed"
    EMBEDDED = "embedding.done"
    RETRIEVED = "retrieval.done"
    MEMORY_ADDED = "memory.added"
    MEMORY_SEARCHED = "memory.searched"
    MEMORY_DELETED = "memory.deleted"
    MEMORY_EXPORTED = "memory.exported"
    SANDBOX_RUN = "sandbox.run"
    FLOW_START = "flow.start"
    FLOW_FINISH = "flow.finish"
    NODE_START = "node.start"
    NODE_RETRY = "node.retry"
    NODE_FINISH = "node.finish"
    NODE_ERROR = "node.error"
    LOOP_START = "loop.start"
    LOOP_FINISH = "loop.finish"
    AGENT_RUN = "agent.run"


REQUIRED_DATA: dict[str, frozenset[str]] = {
    EventType.TOOL_START: frozenset({"tool"}),
    EventType.TOOL_PROGRESS: frozenset({"done", "total", "message"}),
    EventType.TOOL_RETRY: frozenset({"tool", "attempt", "delay_s", "error_kind"}),
    EventType.TOOL_FINISH: frozenset({"tool", "status", "latency_ms", "attempts", "cached"}),
    EventType.TOOL_ERROR: frozenset({"tool", "status", "latency_ms", "attempts", "error_kind"}),
    EventType.APPROVAL_REQUESTED: frozenset({"tool", "approval_id"}),
    EventType.APPROVAL_STORED: frozenset({"tool", "approval_id", "approved", "decided_by"}),
    EventType.APPROVAL_DECIDED: frozenset({"tool", "approval_id", "approved", "decided_by"}),
    EventType.APPROVAL_SETTLED: frozenset({"tool", "approval_id", "status", "decided_by"}),
    EventType.APPROVAL_EXPIRED: frozenset({"tool", "approval_id"}),
    EventType.APPROVAL_ESCALATED: frozenset({"tool", "approval_id", "groups"}),
    EventType.GRANT_CREATED: frozenset({"tool", "grant_id", "decided_by", "expires_at"}),
    EventType.GRANT_REVOKED: frozenset({"tool", "grant_id", "decided_by"}),
    EventType.CALLS_PAUSED: frozenset({"tool", "decided_by"}),
    EventType.CALLS_UNPAUSED: frozenset({"tool", "decided_by"}),
    EventType.CALLER_EXPORTED: frozenset({"count", "decided_by"}),
    EventType.CALLER_ERASED: frozenset({"count", "decided_by"}),
    EventType.LOGIN_FAILED: frozenset({"reason", "count"}),
    EventType.CACHE_HIT: frozenset({"kind"}),
    EventType.CACHE_MISS: frozenset({"kind"}),
    EventType.LLM_START: frozenset({"provider", "model", "stage"}),
    EventType.LLM_FINISH: frozenset({"provider", "model", "latency_ms", "usage", "cost_usd"}),
    EventType.LLM_ERROR: frozenset({"provider", "model", "latency_ms", "error_kind"}),
    EventType.LLM_FALLBACK: frozenset({"from_model", "to_model", "error_kind"}),
    EventType.BUDGET_EXCEEDED: frozenset({"budget", "scope", "spent_usd", "max_usd", "action"}),
    EventType.GUARDRAIL_BLOCKED: frozenset({"stage", "reason"}),
    EventType.GUARDRAIL_FLAGGED: frozenset(
        {"stage", "reason", "guard", "action", "kinds", "count"}
    ),
    EventType.POLICY_DECIDED: frozenset({"tool", "rule", "decision", "shadow"}),
    EventType.POLICY_APPLIED: frozenset({"source", "env", "digest"}),
    EventType.CONTEXT_COMPRESSED: frozenset({"tokens_before", "tokens_after", "steps_used"}),
    EventType.EMBEDDED: frozenset({"model", "count", "cache_hits", "latency_ms", "error_kind"}),
    EventType.RETRIEVED: frozenset({"retriever", "count", "latency_ms", "error_kind"}),
    EventType.MEMORY_ADDED: frozenset({"backend", "scope", "count"}),
    EventType.MEMORY_SEARCHED: frozenset({"backend", "scope", "count"}),
    EventType.MEMORY_DELETED: frozenset({"backend", "scope", "count"}),
    EventType.MEMORY_EXPORTED: frozenset({"backend", "scope", "count"}),
    EventType.SANDBOX_RUN: frozenset({"backend", "exit_code", "timed_out", "duration_ms"}),
    EventType.FLOW_START: frozenset({"flow", "steps"}),
    EventType.FLOW_FINISH: frozenset({"flow", "status", "steps"}),
    EventType.NODE_START: frozenset({"flow", "node", "kind"}),
    EventType.NODE_RETRY: frozenset({"flow", "node", "attempt", "delay_s", "error_kind"}),
    EventType.NODE_FINISH: frozenset({"flow", "node", "latency_ms", "cached"}),
    EventType.NODE_ERROR: frozenset({"flow", "node", "latency_ms", "error_kind"}),
    EventType.LOOP_START: frozenset({"stage"}),
    EventType.LOOP_FINISH: frozenset({"stage", "finish", "steps"}),
    EventType.AGENT_RUN: frozenset({"agent", "status", "model_calls", "tokens"}),
}
"""Event type -> the keys that its `data` always has."""

CONTENT_KEYS = frozenset({"arguments", "input", "result", "text", "updates"})
"""The keys of `data` that hold what users and tools wrote; sinks keep them only on request."""


@dataclass(slots=True)
class Event:
    """Something that happened in a run."""

    type: str
    """What happened: an `EventType`, or a name that starts with "custom."."""
    run_id: str = ""
    """The run that it happened in."""
    call_id: str = ""
    """The call that it is about."""
    parent_id: str = ""
    """The call that made that one, if any."""
    ts: float = field(default_factory=time.time)
    """When, in seconds since 1970."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """The facts that go with its type."""
    owner: str = ""
    """The `ToolContext.owner` of the run: two callers may choose the same run id."""


def make_event(
    type: str, ctx: _Context | None = None, *, call_id: str | None = None, **data: Any
) -> Event:
    """Make an event with the ids of a context.

    Args:
        type: An `EventType`, or a name that starts with "custom.".
        ctx: The run and the call that it is about.
        call_id: Another call that it is about. The call of `ctx` is then its parent.
        **data: The event's facts.

    Raises:
        ConfigError: The type is unknown.
    """
    if type not in REQUIRED_DATA and not type.startswith("custom."):
        raise ConfigError(f"unknown event type {type!r}: use an EventType, or 'custom.{type}'")
    if ctx is None:
        return Event(type, "", call_id or "", "", time.time(), data)
    if "input" in data and ctx.scope is not None and ctx.scope.hides_input:
        data["input"] = MASK
    if call_id is None or call_id == ctx.call_id:
        return Event(
            type, ctx.run_id, ctx.call_id, ctx.parent_call_id, time.time(), data, ctx.owner
        )
    return Event(type, ctx.run_id, call_id, ctx.call_id, time.time(), data, ctx.owner)
