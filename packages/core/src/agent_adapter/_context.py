"""Who is calling, in which run, and what a tool may use while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from agent_adapter._run_state import RunState
from agent_adapter._scope import Scope
from agent_adapter.tracing import EventSink, EventType, emit, make_event

if TYPE_CHECKING:
    from agent_adapter.approval._records import ApprovalDecision
    from agent_adapter.cache._port import CachePort
    from agent_adapter.cost._ledger import LedgerPort
    from agent_adapter.state._port import StateStore


@dataclass(frozen=True, slots=True)
class Principal:
    """An authenticated caller; `id` scopes every run, call and approval that it touches."""

    id: str
    scopes: frozenset[str] = frozenset()
    claims: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)


@dataclass(slots=True)
class ToolContext:
    """The run that a call belongs to. A tool gets it by annotating a parameter with this type."""

    run_id: str = ""
    call_id: str = ""
    state: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The host's JSON data; a parked call stores it."""
    extras: dict[str, Any] = field(default_factory=dict, repr=False)
    """The host's live objects; never stored."""
    thread_id: str = ""
    ledger: LedgerPort | None = field(default=None, repr=False)
    cache: CachePort | None = field(default=None, repr=False)
    sink: EventSink | None = field(default=None, repr=False)
    approval: ApprovalDecision | None = None
    """The decision under which this call runs. Setting it approves nothing."""
    user_id: str = ""
    _: KW_ONLY
    principal: Principal | None = None
    parent_call_id: str = ""
    """The call that made this one, if any."""
    run: RunState = field(default_factory=RunState, repr=False, compare=False)
    """Marks and counters for hooks."""
    store: StateStore | None = field(default=None, repr=False, compare=False)
    """The executor's state store, unless its state is in this process alone."""
    scope: Scope | None = field(default=None, repr=False, compare=False)
    """The call or node that this context belongs to. It is the executor's own."""

    @property
    def owner(self) -> str:
        """The key that keeps this caller's runs, approvals and cache entries from others'."""
        user = f"user:{self.user_id}" if self.user_id else ""
        if self.principal is None:
            return user
        escaped = self.principal.id.replace("%", "%25").replace("/", "%2F")
        return f"principal:{escaped}/{user}"

    @property
    def idempotency_key(self) -> str:
        """The same across this call's retries and resumes; hand it to the system you change."""
        from agent_adapter._digest import digest

        # With the tool and its arguments, since a model may reuse an id for another call.
        scope = self.scope or Scope("", "", None)
        call = (self.call_id == scope.id and scope.turn) or self.call_id
        source = [self.owner, self.run_id, call, scope.keyed]
        if scope.key is None or scope.key[0] != source:  # compared by identity, so at no cost
            scope.key = (source, digest(source))
        return scope.key[1]

    def progress(self, done: float, total: float | None = None, message: str = "") -> None:
        """Tell the event sinks how far the call has come; safe from any thread."""
        event = make_event(EventType.TOOL_PROGRESS, self, done=done, total=total, message=message)
        emit(self.sink, event)
