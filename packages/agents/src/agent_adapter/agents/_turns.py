"""A turn of a thread: finding the thread and the caller, and storing what came of it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from agent_adapter import Executor, ToolContext
from agent_adapter.authoring import require_type, to_jsonable
from agent_adapter.errors import ConfigError, Forbidden
from agent_adapter.exec import default_executor, mark_untrusted, untrusted_sources
from agent_adapter.runtime import current_context, new_id

from ._artifacts import Artifacts
from ._core import AgentCore
from ._errors import ThreadConflict
from ._job import Job, Outcome, changes
from ._memory_store import MemoryThreadStore
from ._meter import Meter
from ._result import AgentResult
from ._setting import SETTING, setting
from ._store import ThreadStore
from ._thread import ParkedRun, Thread


@dataclass(slots=True)
class Turn:
    agent: AgentCore
    executor: Executor
    caller: ToolContext
    thread: Thread
    store: ThreadStore | None

    @classmethod
    async def open(
        cls,
        agent: AgentCore,
        executor: Executor | None,
        ctx: ToolContext | None,
        user_id: str,
        thread_id: str,
        thread: Thread | None,
    ) -> Turn:
        executor = executor or SETTING.get().executor or default_executor()
        require_type("executor", executor, Executor)
        caller = require_type("ctx", ctx or current_context() or ToolContext(), ToolContext)
        if require_type("user_id", user_id, str) and user_id != caller.user_id:
            if caller.user_id or caller.run_id:
                raise ConfigError("user_id differs from the context's: give only one of them")
            caller = replace(caller, user_id=user_id)
        if thread is not None:
            if thread_id:
                raise ConfigError("give thread_id= for a stored thread, or thread=, not both")
            if require_type("thread", thread, Thread).owner not in ("", caller.owner):
                raise Forbidden("this thread is another caller's: pass their user_id= or ctx=")
            return cls(agent, executor, caller, thread, None)
        found = await agent.threads.load(thread_id, owner=caller.owner) if thread_id != "" else None
        thread = found or Thread(id=thread_id, owner=caller.owner)
        return cls(agent, executor, caller, thread, agent.threads if thread_id else None)

    @property
    def parked(self) -> ParkedRun:
        if (parked := self.thread.parked) is None:
            raise ThreadConflict(
                f"nothing waits in thread {self.thread.id!r} of this caller: its turn has ended, "
                "or thread_id=, thread=, user_id= or ctx= is not what the run had"
            )
        if parked.agent != self.agent.name:
            raise ThreadConflict(
                f"the turn that waits is agent {parked.agent!r}'s: resume that one"
            )
        return parked

    def context(self, state: Mapping[str, Any] | None = None) -> ToolContext:
        caller, thread = self.caller, self.thread
        run_id = thread.parked.run_id if thread.parked else caller.run_id or new_id("run_")
        ctx = self.executor.context(run_id, user_id=caller.user_id, principal=caller.principal)
        if run_id == caller.run_id:
            with caller.run.lock:
                known = set(caller.run.marks), dict(caller.run.counters)
            ctx.run.restore(*known)
        mark_untrusted(ctx.run, [*thread.untrusted, *untrusted_sources(caller.run)])
        # What a parked turn has written is later than what its caller began with.
        kept = to_jsonable(thread.state)
        merged = {**caller.state, **kept} if thread.parked else {**kept, **caller.state}
        return replace(
            caller,
            run_id=run_id,
            run=ctx.run,
            state={**merged, **(state or {})},
            thread_id=thread.id or caller.thread_id,
            sink=caller.sink or ctx.sink,
        )

    async def take(self, job: Job) -> tuple[AgentResult, Outcome]:
        meter, ctx, parked = Meter(), job.ctx, self.thread.parked
        files = self._artifacts(ctx)
        try:
            with setting(artifacts=files):
                outcome = await self.agent._perform(job, meter)
        except Exception:
            if parked is not None:  # so that the next resume goes on from here
                further = parked.model_copy(update={"progress": job.progress})
                with suppress(ThreadConflict):
                    await self.save(ctx, Outcome(), further)
            raise
        finally:
            if self.caller.run_id:
                mark_untrusted(self.caller.run, untrusted_sources(ctx.run))
        asked = tuple(r for r in (*outcome.pending, *outcome.in_doubt) if r.approval_id)
        waits = ParkedRun(
            agent=self.agent.name, run_id=ctx.run_id, waiting=asked, progress=job.progress
        )
        parked = waits if outcome.status == "pending" else None
        result = AgentResult(
            output=outcome.output,
            status=outcome.status,
            messages=(*self.thread.messages, *outcome.messages),
            usage=meter.usage,
            pending=outcome.pending,
            in_doubt=outcome.in_doubt,
            run_id=ctx.run_id,
            thread=self._after(self.thread, ctx, outcome, parked),
            artifacts=files,
        )
        try:
            return replace(result, thread=await self.save(ctx, outcome, parked)), outcome
        except ThreadConflict as conflict:
            conflict.result = result
            raise

    async def save(self, ctx: ToolContext, outcome: Outcome, parked: ParkedRun | None) -> Thread:
        """Store the turn, after any turns that other writers finished while it ran."""
        latest = self.thread
        while True:
            thread = self._after(latest, ctx, outcome, parked)
            if self.store is None:
                return thread
            with suppress(ThreadConflict):
                return await self.store.save(thread)
            found = await self.store.load(thread.id, owner=thread.owner)
            if found is None or found.version <= latest.version or found.parked != latest.parked:
                raise ThreadConflict(
                    f"while this turn ran, another writer parked, resumed or deleted thread "
                    f"{thread.id!r}, so the turn was not stored; it is in this error's `result`"
                )
            latest = found

    def _after(
        self, thread: Thread, ctx: ToolContext, outcome: Outcome, parked: ParkedRun | None
    ) -> Thread:
        gone = self.thread.state.keys() - ctx.state.keys()
        state = {key: value for key, value in thread.state.items() if key not in gone}
        update = {
            "owner": ctx.owner,
            "messages": (*thread.messages, *(() if parked else outcome.messages)),
            "state": state | changes(self.thread.state, ctx.state),
            "untrusted": tuple(sorted({*thread.untrusted, *untrusted_sources(ctx.run)})),
            "parked": parked,
        }
        return thread.model_copy(update=update)

    def _artifacts(self, ctx: ToolContext) -> Artifacts:
        if self.thread.id:
            return Artifacts(self.agent.threads, self.thread.id, owner=ctx.owner)
        return SETTING.get().artifacts or Artifacts(MemoryThreadStore(), "unnamed")
