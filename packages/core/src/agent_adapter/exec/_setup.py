"""An executor's configuration, in the form that the call path reads."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from agent_adapter.errors import ConfigError
from agent_adapter.hooks._dispatch import Phase, checked_hooks
from agent_adapter.tracing import SinkHub

from ._limits import Backoff, RunLimits
from ._policy import PolicyBase
from ._runs.table import RunTable

if TYPE_CHECKING:
    from agent_adapter._tools._registry import Registry
    from agent_adapter._tools._spec import ToolSpec
    from agent_adapter.approval import (
        ApprovalPort,
        ApprovalStore,
        PreparedApproval,
        StateApprovalStore,
    )
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.cost._entry import ToolRow
    from agent_adapter.hooks import Hook
    from agent_adapter.state import StateStore

    from ._policy import ToolPolicy

OUTCOMES_KEPT_S = 7 * 86400.0


@dataclass(slots=True, kw_only=True, eq=False, repr=False)
class Setup:
    registry: Registry
    hooks: tuple[Hook, ...]
    approval: ApprovalPort | None
    cache: CachePort | None
    ledger: LedgerPort | None
    hub: SinkHub
    limits: RunLimits
    backoff: Backoff
    namespace: str
    clock: Callable[[], float]
    sleep: Callable[[float], Awaitable[None]]
    rng: Callable[[], float]
    runs: RunTable
    policies: tuple[ToolPolicy, ...]
    state: StateStore | None = None
    """The store that was given, or else the one that holds the approvals."""
    keeps_runs: bool = False
    """Whether `state` was given, and so is also where durable runs go."""
    records_undeclared: bool = False
    derived_from: tuple[Setup, ...] = ()

    deferred: PreparedApproval | None = field(init=False)
    screens_arguments: bool = field(init=False)
    before_tool: Phase = field(init=False)
    after_tool: Phase = field(init=False)
    on_tool_error: Phase = field(init=False)
    on_tool_end: Phase = field(init=False)
    record_tool: Callable[[ToolRow], float | None] | None = field(init=False)
    routes: dict[Any, Any] = field(init=False)
    """The stages that each tool has been found to need."""
    _effects: StateApprovalStore | None = field(init=False)

    def __post_init__(self) -> None:
        self.deferred = None
        if self.approval is not None:
            from agent_adapter.approval import (
                DeferredApproval,
                PreparedApproval,
                StateApprovalStore,
            )
            from agent_adapter.approval._asking import checked_port

            if isinstance(port := checked_port(self.approval), PreparedApproval):
                self.deferred = port
                if isinstance(port, DeferredApproval) and port.outbox is not None:
                    port.outbox.serve(self.hub)
                if self.state is None and isinstance(port.store, StateApprovalStore):
                    self.state = port.store.state
        self.screens_arguments = any(hook.screens_arguments for hook in self.hooks)
        self.before_tool = Phase(self.hooks, "before_tool")
        self.after_tool = Phase(self.hooks, "after_tool")
        self.on_tool_error = Phase(self.hooks, "on_tool_error")
        self.on_tool_end = Phase(self.hooks, "on_tool_end")
        self.record_tool = None if self.ledger is None else recorder_for(self.ledger)
        self.routes, self._effects = {}, None

    def records(self, spec: ToolSpec) -> bool:
        """Whether a call of this tool is kept on record, even if it needs no approval."""
        is_undeclared = self.records_undeclared and spec.effects is None
        return spec.writes or spec.asks or (is_undeclared and self.state is not None)

    @property
    def has_records(self) -> bool:
        """False for as long as nothing can be on record."""
        return not (self.state is None and self.runs.memory is None and self.deferred is None)

    @property
    def home(self) -> StateStore:
        """Where runs' state is: the state store, or else this process's memory."""
        return self.runs.open_memory() if self.state is None else self.state

    @property
    def effects(self) -> StateApprovalStore:
        """The records of calls that must not repeat, and have no stored request of their own."""
        if self._effects is None:
            from agent_adapter.approval import StateApprovalStore

            self._effects = StateApprovalStore(self.home, ttl_s=OUTCOMES_KEPT_S, kind="effect")
        return self._effects

    @property
    def approvals(self) -> ApprovalStore:
        if self.deferred is None:
            raise ConfigError(
                "this executor parks no calls: give it state= or approval=DeferredApproval(store) "
                "on the store that holds the request"
            )
        return self.deferred.store

    def under(self, policies: tuple[ToolPolicy, ...]) -> Setup:
        """These rules with `policies` on top, and with the hooks and limits that those bring."""
        setup = self
        for policy in (policy for policy in policies if policy not in self.policies):
            setup = replace(setup, policies=(*setup.policies, policy))
            if isinstance(policy, PolicyBase):
                hooks = [hook for hook in checked_hooks(policy.hooks) if hook not in setup.hooks]
                limits = policy.limited(setup.limits)
                setup = replace(setup, hooks=(*setup.hooks, *hooks), limits=limits)
        return setup

    def called_by(self, caller: Setup) -> Setup:
        """The rules for an agent that names this executor, when `caller` runs it.

        What `derive` added on the caller's side holds inside the agent too.
        """
        if caller.runs is not self.runs or caller is self or caller in self.derived_from:
            return self
        if self in caller.derived_from:
            return caller
        return replace(
            caller,
            hooks=(*caller.hooks, *(hook for hook in self.hooks if hook not in caller.hooks)),
            policies=(*caller.policies, *(p for p in self.policies if p not in caller.policies)),
        )

    def forwarded_by(self, caller: Setup) -> Setup:
        """As `called_by`; the policies and hooks of an unrelated `caller` hold too."""
        return self.called_by(caller).under(caller.policies).with_hooks(caller.hooks)

    def with_hooks(self, hooks: Iterable[Hook]) -> Setup:
        """These rules, and after their hooks those of `hooks` that they lack."""
        added = [hook for hook in hooks if hook not in self.hooks]
        return replace(self, hooks=(*self.hooks, *added)) if added else self

    def with_port(self, port: ApprovalPort | None) -> Setup:
        return self if port is None or port is self.approval else replace(self, approval=port)


def recorder_for(ledger: LedgerPort) -> Callable[[ToolRow], float | None]:
    from agent_adapter.cost._ledger import tool_recorder

    return tool_recorder(ledger)
