"""The executor: the public face of the call path."""

from __future__ import annotations

import asyncio
import copy
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from agent_adapter._checks import require_count, require_methods, require_type
from agent_adapter._context import Principal, ToolContext
from agent_adapter._tools._registry import Registry, default_registry
from agent_adapter._tools._spec import ToolSpec
from agent_adapter.hooks._dispatch import checked_hooks
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._ids import new_id
from agent_adapter.tracing import EventSink, SinkHub

from . import _batch, _pipeline, _tasks
from ._call import Call, id_in
from ._limits import Backoff, RunLimits
from ._policy import ToolPolicy, as_policies, refusal
from ._runs import RunTable
from ._setup import Setup
from ._sync import SyncTwins

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall, ToolResult
    from agent_adapter.approval import ApprovalDecision, ApprovalPort, ApprovalRecord
    from agent_adapter.cache import CachePort
    from agent_adapter.cost import LedgerPort
    from agent_adapter.hooks import Hook
    from agent_adapter.models import InstrumentedModel, LLMPort
    from agent_adapter.state import StateLike, StateStore

    from ._plan import Step
    from ._tasks import OnError


class Executor(SyncTwins):
    """Validates, approves, budgets, caches, prices and traces each call of a registry's tools.

    One executor serves any number of threads and event loops.

    Args:
        registry: The tools; by default, those of `@aa.tool`.
        hooks: They run in this order, in every phase.
        approval: Decides `confirm` calls. Without a port they are denied.
        cache: Keeps the results of tools that have a `cache_ttl`.
        ledger: Records the cost of each call.
        sink: Receives events.
        limits: What one run may do.
        backoff: The waits between retries.
        namespace: Keeps this executor's keys apart in a shared cache.
        clock: Measures latency.
        sleep: Waits between retries.
        rng: Draws their jitter.
        max_tracked_runs: How many idle runs keep their counts, the most recent first.
        policy: Rules for every call.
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
            from agent_adapter.state import open_state

            state = open_state(state)
        registry = default_registry if registry is None else registry
        self._setup = Setup(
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
        ).under(as_policies(policy))

    @classmethod
    def _of(cls, setup: Setup) -> Self:
        executor = cls.__new__(cls)
        executor._setup = setup
        return executor

    @property
    def registry(self) -> Registry:
        return self._setup.registry

    @property
    def hooks(self) -> tuple[Hook, ...]:
        return self._setup.hooks

    @property
    def approval(self) -> ApprovalPort | None:
        return self._setup.approval

    @property
    def state(self) -> StateStore | None:
        """Where its runs' state is; None if that is in this process alone."""
        return self._setup.state

    @property
    def cache(self) -> CachePort | None:
        return self._setup.cache

    @property
    def ledger(self) -> LedgerPort | None:
        return self._setup.ledger

    @property
    def limits(self) -> RunLimits:
        return self._setup.limits

    @property
    def sink(self) -> SinkHub:
        return self._setup.hub

    def add_sink(self, sink: EventSink) -> None:
        """Send later events to `sink` too; `executor.sink.remove(sink)` ends that."""
        self._setup.hub.add(sink)

    def derive(
        self,
        *,
        hooks: Sequence[Hook] = (),
        policy: ToolPolicy | None = None,
        approval: ApprovalPort | None = None,
        registry: Registry | None = None,
        ledger: LedgerPort | None = None,
    ) -> Self:
        """An executor that shares this one's runs, cache, ledger and sinks.

        `hooks` and `policy` apply on top of this executor's; the others replace its own.
        """
        setup, derived = self._setup, copy.copy(self)
        require_methods("ledger", ledger, "record", "entries", "total_usd")
        registry = setup.registry if registry is None else registry
        derived._setup = replace(
            setup,
            hooks=setup.hooks + checked_hooks(hooks),
            approval=setup.approval if approval is None else approval,
            registry=require_type("registry", registry, Registry),
            ledger=setup.ledger if ledger is None else ledger,
            derived_from=(*setup.derived_from, setup),
        ).under(as_policies(policy))
        return derived

    def called_from(self, ctx: ToolContext) -> Executor:
        """For a tool that hands its call on: this executor, under the rules of `ctx`'s call too.

        Otherwise a policy or hook that was added later would see only the outer tool.
        """
        if (call := ctx._call and ctx._call.tool_call) is None:
            return self
        return Executor._of(self._setup.forwarded_by(call.own_setup))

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
        """A context for a new run, or for the run `run_id` of this caller."""
        ctx = ToolContext(
            run_id=require_type("run_id", run_id or new_id("run_"), str),
            call_id=require_type("call_id", call_id, str),
            state={} if state is None else state,
            extras={} if extras is None else extras,
            thread_id=require_type("thread_id", thread_id, str),
            user_id=require_type("user_id", user_id, str),
            principal=principal and require_type("principal", principal, Principal),
        )
        setup, key = self._setup, (ctx.owner, ctx.run_id)
        ctx.ledger, ctx.cache, ctx.sink = setup.ledger, setup.cache, setup.hub
        ctx.store = setup.state
        ctx.run = setup.runs.enter(key, ctx.run)
        setup.runs.leave(key)
        return ctx

    def visible_tools(
        self, ctx: ToolContext | None = None, *, registry: Registry | None = None
    ) -> list[ToolSpec]:
        """The tools that the policy, and their own `requires`, let this caller see."""
        specs = self.registry if registry is None else registry
        caller = ctx or CURRENT.get() or ToolContext()
        return [spec for spec in specs if refusal(self._setup.policies, spec, caller) is None]

    def model(
        self,
        model: LLMPort,
        *,
        cache_ttl: float | None = None,
        ctx: ToolContext | None = None,
        cache_tool_calls: bool = False,
    ) -> InstrumentedModel:
        """`model` with this executor's hooks, ledger and sinks; `cache_ttl` also caches replies."""
        from agent_adapter.models._instrumented import InstrumentedModel

        setup = self._setup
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

    async def run(
        self, name: str, args: Mapping[str, Any] | str | None = None, ctx: ToolContext | None = None
    ) -> Any:
        """Call the tool `name` and return its value; any other outcome is raised.

        The run is that of `ctx`, else of the current context, else a new one.
        """
        call = Call(self._setup, name, args, "" if ctx is None else id_in(ctx))
        result = await _pipeline.run(call, ctx)
        if result.exception is not None:
            raise result.exception
        return result.value

    async def run_spec(
        self,
        spec: ToolSpec,
        args: Mapping[str, Any] | str | None = None,
        ctx: ToolContext | None = None,
    ) -> Any:
        """Like `run`, for a tool that need not be in this executor's registry."""
        require_type("spec", spec, ToolSpec)
        call = Call(self._setup, spec.name, args, "" if ctx is None else id_in(ctx))
        call.spec = spec
        result = await _pipeline.run(call, ctx)
        if result.exception is not None:
            raise result.exception
        return result.value

    async def run_call(self, call: ToolCall, ctx: ToolContext | None = None) -> ToolResult:
        """Run a model's call; a failure, a denial or a parked call is a result too."""
        started = _batch.call_for(self._setup, call)
        in_context = "" if ctx is None else id_in(ctx)
        started.id = started.id or in_context
        return await _pipeline.run(started, ctx)

    async def run_many(
        self,
        calls: Iterable[ToolCall],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
    ) -> list[ToolResult]:
        """Run `calls` at once, in one run, and return a result for each, in order.

        With `on_error="fail_fast"` the first error cancels the calls that are not done.
        """
        with _batch.in_run(self._setup, ctx) as run:
            batch = _batch.calls_for(self._setup, calls)
            results = await _batch.run_batch(batch, run, concurrency, on_error)
            await _batch.note_run_state(self._setup, run, results)
            return results

    async def run_plan(
        self,
        steps: Sequence[Step],
        ctx: ToolContext | None = None,
        *,
        concurrency: int | None = None,
        on_error: OnError = "collect",
        done: Mapping[str, ToolResult] | None = None,
    ) -> dict[str, ToolResult]:
        """Run each step after those it depends on, and return the results by step id.

        A step is cancelled when one that it needs gave no value. To go on after an approval,
        pass the same `ctx` and the earlier results as `done`.
        """
        from ._plan import run_plan

        with _batch.in_run(self._setup, ctx) as run:
            return await run_plan(self._setup, list(steps), run, concurrency, on_error, done or {})

    async def parallel(
        self,
        *works: Callable[[], Awaitable[Any]] | Awaitable[Any],
        timeout: float | None = None,
        concurrency: int | None = None,
        on_error: OnError = "fail_fast",
    ) -> list[Any]:
        """Run any async work at once and return the values in order.

        The first error, or `TimeoutError`, is raised after the rest are cancelled. With
        `on_error="collect"` an error takes the place of its value.
        """
        return await _tasks.parallel(works, timeout, concurrency, on_error)

    async def resume(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool | None = None,
        *,
        decided_by: str = "",
        extras: dict[str, Any] | None = None,
        registry: Registry | None = None,
        replay: bool = False,
    ) -> ToolResult:
        """Run a parked call once, as the caller who made it, or return its denial.

        Args:
            approval_id: From `ApprovalPending`, or from `pending()`.
            decision: The reviewer's answer; None uses the one in the store.
            decided_by: The reviewer's name.
            extras: Live objects for `ctx.extras`, which is never stored.
            registry: Where the tool is, if not in this executor's registry.
            replay: For a request that can arrive twice: a used approval gives its stored outcome,
                as making the call again would.

        Raises:
            ApprovalNotFound: No request has this id, or `decision` comes after it expired.
            ApprovalPending: There is no decision yet.
            ApprovalAlreadyDecided: The stored decision is a different one.
            ApprovalAlreadyUsed: Another resume has used the decision.
        """
        from ._resume import resume

        require_type("approval_id", approval_id, str)
        setup = self._setup
        return await resume(setup, approval_id, decision, decided_by, extras, registry, replay)

    async def decide(
        self,
        approval_id: str,
        decision: ApprovalDecision | bool,
        *,
        decided_by: str = "",
        registry: Registry | None = None,
    ) -> ApprovalRecord:
        """Store a decision without running the call; edited arguments are validated first."""
        from ._resume import decide

        require_type("approval_id", approval_id, str)
        return await decide(self._setup, approval_id, decision, decided_by, registry)

    async def withdraw(self, approval_id: str, *, reason: str = "", decided_by: str = "") -> bool:
        """Turn an approval into a denial, if its call has not started; true if that was done."""
        from ._deciding import withdraw

        return await withdraw(self._setup, approval_id, reason, decided_by)

    async def pending(self, *, limit: int | None = None) -> list[ApprovalRecord]:
        """The parked calls that have no decision yet, oldest first."""
        from agent_adapter.approval._expiry import still_pending

        return await still_pending(self._setup.store(), limit)

    async def in_doubt(self) -> list[ApprovalRecord]:
        """The approved calls that started and have no outcome, those running now included."""
        return await self._setup.store().in_doubt()

    async def settle(
        self,
        approval_id: str,
        *,
        value: Any = ...,
        error: str | None = None,
        rerun: bool = False,
        decided_by: str = "",
    ) -> ApprovalRecord:
        """Say what became of a call in doubt.

        It gave `value`; or it failed, and the model is told `error`; or it had no effect, and
        with `rerun=True` the next resume runs it.
        """
        from ._deciding import settle

        return await settle(self._setup, approval_id, value, error, rerun, decided_by)
