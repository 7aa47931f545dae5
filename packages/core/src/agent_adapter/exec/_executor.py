"""The executor: the public face of the call path."""

from __future__ import annotations

import asyncio
import copy
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from agent_adapter._argument_types import checks_types
from agent_adapter._checks import require_count, require_methods, require_type
from agent_adapter._context import Principal, ToolContext
from agent_adapter._tools._registry import Registry, default_registry
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.hooks._dispatch import checked_hooks
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import new_run_id
from agent_adapter.tracing import EventSink, SinkHub

from ._facade.sync import SyncTwins
from ._limits import Backoff, RunLimits
from ._policy import ToolPolicy, as_policies, refusal
from ._runs.table import RunTable
from ._setup import Setup

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalPort
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.hooks import Hook
    from agent_adapter.models import InstrumentedModel, LLMPort
    from agent_adapter.state import StateLike, StateStore


@checks_types
class Executor(SyncTwins):
    """Validates, approves, budgets, caches, prices and traces each call of a registry's tools.

    One executor serves any number of threads and event loops.

    Args:
        registry: The tools; by default, those of `@aa.tool`.
        hooks: They run in this order, in every phase.
        approval: Decides `confirm` calls. With no port and no `state` they are denied.
        cache: Keeps the results of tools that have a `cache_ttl`.
        ledger: Records the cost of each call.
        sink: Receives events.
        limits: What one run may do.
        backoff: The waits between retries.
        namespace: Keeps this executor's keys apart in a shared cache.
        clock: Measures latency.
        sleep: Waits between retries.
        rng: Draws their jitter.
        max_tracked_runs: How many idle runs are kept at hand. The rest are read from the store.
        policy: Rules for every call.
        state: A file's path, a store's URL or a store, for all that the guarantees rest on.
            Workers on one store act as one. Calls park there, unless `approval` is given.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> executor = aa.Executor(tools)
        >>> executor.run_sync("add", {"a": 1, "b": 2})
        3
        >>> executor.run_call_sync(aa.ToolCall(name="add", arguments={"a": 1})).error.kind
        'tool-args-invalid'
    """

    def __init__(
        self,
        registry: Registry | None = None,
        *,
        hooks: Sequence[Hook] = (),
        approval: ApprovalPort | None = None,
        cache: CachePort | None = None,
        ledger: LedgerPort | None = None,
        sink: EventSink | None = None,
        limits: RunLimits | None = None,
        backoff: Backoff | None = None,
        namespace: str = "aa",
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
        rng: Callable[[], float] = random.random,
        max_tracked_runs: int = 10000,
        policy: ToolPolicy | None = None,
        state: StateLike | None = None,
    ) -> None:
        if state is not None:
            from agent_adapter.approval import DeferredApproval, StateApprovalStore
            from agent_adapter.state import open_state

            state = open_state(state)
            approval = DeferredApproval(StateApprovalStore(state)) if approval is None else approval
        registry = default_registry if registry is None else registry
        self.setup = Setup(
            registry=require_type("registry", registry, Registry),
            hooks=checked_hooks(hooks),
            approval=approval,
            cache=require_methods("cache", cache, "get", "set", "delete"),
            ledger=require_methods("ledger", ledger, "record", "entries", "total_usd"),
            hub=SinkHub(sink),
            limits=require_type("limits", RunLimits() if limits is None else limits, RunLimits),
            backoff=require_type("backoff", Backoff() if backoff is None else backoff, Backoff),
            namespace=namespace,
            clock=clock,
            sleep=sleep,
            rng=rng,
            runs=RunTable(require_count("max_tracked_runs", max_tracked_runs)),
            policies=(),
            state=state,
            keeps_runs=state is not None,
        ).under(as_policies(policy, registry))

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """The executor with this `setup`, which is not for users to make or change.

        Args:
            setup: Another executor's configuration.
        """
        executor = cls.__new__(cls)
        executor.setup = setup
        return executor

    @property
    def registry(self) -> Registry:
        return self.setup.registry

    @property
    def hooks(self) -> tuple[Hook, ...]:
        return self.setup.hooks

    @property
    def approval(self) -> ApprovalPort | None:
        return self.setup.approval

    @property
    def state(self) -> StateStore | None:
        """Where its runs' state is; None if that is in this process alone."""
        return self.setup.state

    @property
    def cache(self) -> CachePort | None:
        return self.setup.cache

    @property
    def ledger(self) -> LedgerPort | None:
        return self.setup.ledger

    @property
    def limits(self) -> RunLimits:
        return self.setup.limits

    @property
    def sink(self) -> SinkHub:
        return self.setup.hub

    def add_sink(self, sink: EventSink) -> None:
        """Send later events to `sink` too; `executor.sink.remove(sink)` ends that.

        Args:
            sink: An object with `emit(event)`.
        """
        self.setup.hub.add(sink)

    @checks_types
    def derive(
        self,
        *,
        hooks: Sequence[Hook] = (),
        policy: ToolPolicy | None = None,
        approval: ApprovalPort | None = None,
        registry: Registry | None = None,
        ledger: LedgerPort | None = None,
        state: StateLike | None = None,
        records_undeclared: bool = False,
    ) -> Self:
        """Make an executor that shares this one's runs, cache, ledger and sinks.

        Args:
            hooks: Run after this executor's hooks.
            policy: Applies on top of this executor's policy.
            approval: Replaces the approval port.
            registry: Replaces the tools.
            ledger: Replaces the ledger.
            state: Replaces the state store.
            records_undeclared: For calls that can arrive twice: a tool that declares no `effects`
                is recorded in the state store as a write is.
        """
        setup, derived = self.setup, copy.copy(self)
        if state is not None:
            parks_there = Executor(setup.registry, approval=setup.approval, state=state).setup
            setup = replace(
                setup, approval=parks_there.approval, state=parks_there.state, keeps_runs=True
            )
        require_methods("ledger", ledger, "record", "entries", "total_usd")
        registry = setup.registry if registry is None else registry
        derived.setup = replace(
            setup,
            hooks=setup.hooks + checked_hooks(hooks),
            approval=setup.approval if approval is None else approval,
            registry=require_type("registry", registry, Registry),
            ledger=setup.ledger if ledger is None else ledger,
            records_undeclared=records_undeclared or setup.records_undeclared,
            derived_from=(*setup.derived_from, self.setup),
        ).under(as_policies(policy, registry))
        return derived

    def called_from(self, ctx: ToolContext) -> Executor:
        """For a tool that hands its call on: this executor, under the rules of `ctx`'s call too.

        Otherwise a policy or hook that was added later would see only the outer tool.

        Args:
            ctx: The context of the tool's own call.
        """
        if ctx.scope is None or (call := ctx.scope.tool_call) is None:
            return self
        return Executor.of(self.setup.forwarded_by(call.setup))

    def context(
        self,
        run_id: str | None = None,
        *,
        thread_id: str = "",
        user_id: str = "",
        state: Mapping[str, Any] | None = None,
        extras: dict[str, Any] | None = None,
        principal: Principal | None = None,
        call_id: str = "",
    ) -> ToolContext:
        """Make the context of a run, to pass with each of its calls.

        Args:
            run_id: The run to go on with; by default, a new one.
            thread_id: The conversation that the run belongs to.
            user_id: The end user. Each one's runs, approvals and cached results are kept apart.
            state: JSON data for tools and policies. A parked call stores it.
            extras: Live objects for tools, such as a client. They are never stored.
            principal: The authenticated caller.
            call_id: The id of the next call, so that making it again does not run it again.

        Raises:
            ConfigError: An argument has the wrong type.
        """
        ctx = ToolContext(
            run_id=require_type("run_id", run_id or new_run_id(), str),
            call_id=require_type("call_id", call_id, str),
            state={} if state is None else require_type("state", state, Mapping),
            extras={} if extras is None else require_type("extras", extras, Mapping),
            thread_id=require_type("thread_id", thread_id, str),
            user_id=require_type("user_id", user_id, str),
            principal=principal and require_type("principal", principal, Principal),
        )
        setup, key = self.setup, (ctx.owner, ctx.run_id)
        ctx.ledger, ctx.cache, ctx.sink = setup.ledger, setup.cache, setup.hub
        ctx.store = setup.state
        ctx.run = setup.runs.enter(key, ctx.run)
        setup.runs.leave(key)
        return ctx

    def visible_tools(
        self, ctx: ToolContext | None = None, *, registry: Registry | None = None
    ) -> list[ToolSpec]:
        """The tools that the policy, and their own `requires`, let this caller see.

        Args:
            ctx: The run and the caller.
            registry: The tools to choose from; by default, this executor's.
        """
        specs = self.registry if registry is None else registry
        caller = ctx or CURRENT.get() or ToolContext()
        return [spec for spec in specs if refusal(self.setup.policies, spec, caller) is None]

    @checks_types
    def model(
        self,
        model: LLMPort,
        *,
        cache_ttl: float | None = None,
        ctx: ToolContext | None = None,
        cache_tool_calls: bool = False,
    ) -> InstrumentedModel:
        """Put a model under this executor's hooks, ledger and sinks.

        Args:
            model: Any model port.
            cache_ttl: For how many seconds the executor's cache keeps a reply; by default, not at
                all.
            ctx: The run that its calls belong to; by default, the current one.
            cache_tool_calls: Whether replies that call tools are cached too.
        """
        from agent_adapter.models._instrumented import InstrumentedModel

        setup = self.setup
        return InstrumentedModel(
            model,
            hooks=setup.hooks,
            ledger=setup.ledger,
            cache=None if cache_ttl is None else setup.cache,
            cache_ttl=cache_ttl,
            sink=setup.hub,
            namespace=setup.namespace,
            ctx=ctx,
            cache_tool_calls=cache_tool_calls,
            state=setup.state,
        )
