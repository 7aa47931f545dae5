"""An executor's configuration, in the form that the call path reads."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from agent_adapter.errors import ConfigError
from agent_adapter.hooks._dispatch import Phase
from agent_adapter.tracing import SinkHub

from ._limits import Backoff, RunLimits
from ._runs import RunTable

if TYPE_CHECKING:
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalPort, ApprovalStore, PreparedApproval
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.cost._entry import ToolRow
    from agent_adapter.hooks import Hook

    from ._policy import ToolPolicy


@dataclass(slots=True, kw_only=True, eq=False)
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
    derived_from: tuple[Setup, ...] = ()

    deferred: PreparedApproval | None = field(init=False)
    before_tool: Phase = field(init=False)
    after_tool: Phase = field(init=False)
    on_tool_error: Phase = field(init=False)
    on_tool_end: Phase = field(init=False)
    record_tool: Callable[[ToolRow], float | None] | None = field(init=False)
    screens: bool = field(init=False)
    """Whether a policy or a hook looks at calls before they run."""

    def __post_init__(self) -> None:
        self.deferred = None
        if self.approval is not None:
            from agent_adapter.approval._asking import checked_port
            from agent_adapter.approval._ports import PreparedApproval

            if isinstance(port := checked_port(self.approval), PreparedApproval):
                self.deferred = port
        self.before_tool = Phase(self.hooks, "before_tool")
        self.after_tool = Phase(self.hooks, "after_tool")
        self.on_tool_error = Phase(self.hooks, "on_tool_error")
        self.on_tool_end = Phase(self.hooks, "on_tool_end")
        self.record_tool = None if self.ledger is None else recorder_for(self.ledger)
        self.screens = bool(self.policies or self.before_tool)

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

    def store(self) -> ApprovalStore:
        if self.deferred is None:
            raise ConfigError(
                "this executor parks no calls: give it approval=DeferredApproval(store), "
                "on the store that holds the request"
            )
        return self.deferred.store


def recorder_for(ledger: LedgerPort) -> Callable[[ToolRow], float | None]:
    from agent_adapter.cost._ledger import tool_recorder

    return tool_recorder(ledger)
