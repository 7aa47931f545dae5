"""A worker that keeps parked agents and durable runs going."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import partial
from typing import Any, Protocol, Self

from agent_adapter import Executor
from agent_adapter.approval import StateApprovalStore
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_type,
)
from agent_adapter.authoring.runners import run_all
from agent_adapter.errors import ConfigError
from agent_adapter.review import Agenda
from agent_adapter.runtime import LoopRunner, call_off_loop

from ._builder import Flow
from ._continuing import Continued, Continuing, ParkedRuns
from ._parked import DurableRuns, Loop
from ._runner import FlowRunner
from ._sweeping import Sweeping, key_of

_log = logging.getLogger("agent_adapter.flow")
_results: ContextVar[list[Any] | None] = ContextVar("agent_adapter.worker_results", default=None)
_PAUSED_EVERY_S = 60.0
_GRACE_S = 30.0


class _Agent(Protocol):
    def parked_runs(self, executor: Executor) -> ParkedRuns: ...


@checks_types
class Worker:
    """Goes on with each parked run once it has a decision, and each durable run whose worker died.

    Any number of workers can share the stores; one of them gets each run. In `with` or
    `async with` it works in the background, and at the end it gives its runs 30 s to finish.

    Args:
        runner: An executor; or, for flows and loops, a `FlowRunner` with their checkpoint key.
        flows: The flows whose runs it takes.
        agents: The agents whose turns it takes. A turn needs a `thread_id`.
        loops: A tool loop's `stage` -> a function of the run's context, which calls
            `recover_tool_loop(..., ctx.run_id, ctx=ctx, only_if_free=True)`.
        on_result: Gets a `Continued` for each; sync or async. If it raises, or its worker dies,
            it is called again later.
        extras: Live objects for the runs' `ctx.extras`, which is never stored.
        concurrency: How many runs of each agent, flow or loop it works on at once.

    Raises:
        ConfigError: It has nothing to work on, or no store in which to find it.
    """

    def __init__(
        self,
        runner: Executor | FlowRunner,
        flows: Sequence[Flow[Any]] = (),
        *,
        agents: Sequence[_Agent] = (),
        loops: Mapping[str, Loop] | None = None,
        on_result: Callable[[Continued], Awaitable[object] | object] | None = None,
        extras: Mapping[str, Any] | None = None,
        concurrency: int = 8,
    ) -> None:
        if not isinstance(runner, FlowRunner):
            runner = FlowRunner(require_type("runner", runner, Executor))
        if not all(isinstance(flow, Flow) for flow in flows):
            raise ConfigError("flows must be a list of flows: agents go in agents=")
        if not all(hasattr(agent, "parked_runs") for agent in agents):
            raise ConfigError("agents must be a list of agent_adapter.agents' agents")
        executor, live = runner.executor, dict(extras or {})
        self._on_result, self._concurrency = on_result, require_count("concurrency", concurrency)
        work: dict[str, Flow[Any] | Loop] = {**(loops or {}), **{f.name: f for f in flows}}
        durable = {name: DurableRuns(runner, name, each) for name, each in work.items()}
        store = executor.setup.deferred and executor.setup.deferred.store
        self._followed: list[Continuing] = []
        if isinstance(store, StateApprovalStore):
            self._state = store.state
            for runs in (*durable.values(), *(agent.parked_runs(executor) for agent in agents)):
                self._followed.append(Continuing(runs, store, executor.sink, live, self._tell))
        elif agents:
            raise ConfigError("a worker finds agents' calls in a state store: give state=")
        sweeping = partial(Sweeping, runner, durable, bool(self._followed), live, self._tell)
        self._sweeping = sweeping() if durable or not agents else None
        self._shift: tuple[asyncio.Task[None], asyncio.Event] | None = None
        self._thread = LoopRunner(name="agent_adapter-worker")

    async def run_once(self) -> list[Any]:
        """Take up the runs that are due now, and give their results. Failures are logged."""
        token = _results.set(results := list[Any]())
        try:
            for agenda in self._agendas():
                await agenda.run_once()
            if (sweeping := self._sweeping) is not None:
                jobs = [partial(sweeping.take_up, h) for h in await sweeping.due(with_paused=True)]
                await run_all(jobs, self._concurrency)
        finally:
            _results.reset(token)
        return results

    async def run_forever(self, *, interval_s: float = 1.0) -> None:
        """Take up runs as they fall due, until cancelled; it outlasts a store that is down.

        Args:
            interval_s: The seconds between looks.
        """
        await self._run(require_amount("interval_s", interval_s), asyncio.Event())

    async def __aenter__(self) -> Self:
        if self._shift is not None:
            raise ConfigError("this worker is already running")
        # In a context of its own, or every run would belong to the caller who started it.
        work = self._run(1.0, stopping := asyncio.Event())
        self._shift = asyncio.create_task(work, context=Context()), stopping
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        assert self._shift is not None
        (task, stopping), self._shift = self._shift, None
        stopping.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(task, _GRACE_S)

    def __enter__(self) -> Self:
        return self._thread.run(self.__aenter__)

    def __exit__(self, *exc_info: object) -> None:
        with self._thread:
            self._thread.run(self.__aexit__)

    async def _run(self, interval_s: float, stopping: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            for agenda in (agendas := self._agendas()):
                group.create_task(agenda.run_forever(interval_s))
            if self._sweeping is not None:
                group.create_task(self._sweep(self._sweeping, interval_s, stopping))
            await stopping.wait()
            for agenda in agendas:
                agenda.stop()

    async def _sweep(self, sweeping: Sweeping, interval_s: float, stopping: asyncio.Event) -> None:
        working: dict[tuple[str, str], asyncio.Task[Any]] = {}
        paused_at = 0.0
        async with asyncio.TaskGroup() as group:
            while not stopping.is_set():
                working = {key: task for key, task in working.items() if not task.done()}
                # Each paused run costs a read, and follow-ups tell of nearly all their decisions.
                with_paused = not self._followed or time.monotonic() >= paused_at
                try:
                    has_room = len(working) < self._concurrency
                    due = await sweeping.due(with_paused=with_paused) if has_room else []
                    for head in due:
                        if len(working) < self._concurrency and key_of(head) not in working:
                            working[key_of(head)] = group.create_task(sweeping.take_up(head))
                    if with_paused and has_room and not due:
                        paused_at = time.monotonic() + _PAUSED_EVERY_S
                except Exception as error:
                    log_failure(_log, "listing the runs", error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(interval_s):
                        await stopping.wait()

    def _agendas(self) -> list[Agenda]:
        options: dict[str, Any] = {"concurrency": self._concurrency, "one_per_run": True}
        return [
            Agenda(self._state, each.runs.follower, each.attend, what="the run", **options)
            for each in self._followed
        ]

    async def _tell(self, continued: Continued) -> None:
        if (error := continued.error) is not None:
            log_failure(_log, f"going on with run {continued.ctx.run_id!r}", error)
        if self._on_result is not None:
            await call_off_loop(self._on_result, continued)
        if (results := _results.get()) is not None and error is None:
            results.append(continued.result)
