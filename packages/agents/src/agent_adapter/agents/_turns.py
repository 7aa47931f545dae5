"""A turn of a thread: finding the thread and the caller, and storing what came of it."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from agent_adapter import Executor, Message, ToolContext, Usage, chat
from agent_adapter.authoring import require_type, to_jsonable
from agent_adapter.authoring.reviews import parking_for
from agent_adapter.cache import digest
from agent_adapter.errors import ConfigError, Forbidden, StoreUnavailable
from agent_adapter.exec import default_executor, mark_untrusted, untrusted_sources
from agent_adapter.runtime import current_context, new_id, new_run_id, uncancelled
from agent_adapter.state import Write, failing_closed

from ._artifacts import Artifacts
from ._core import AgentCore
from ._errors import ThreadConflict
from ._job import Job, Outcome, changes
from ._journal import Journal
from ._meanwhile import as_later, moved_on
from ._meter import Meter
from ._prompt import shown
from ._records import ThreadRecords
from ._replay import Replay, carried, effects_in
from ._result import AgentResult
from ._sequels import Sequel, answer_of, sequel_of
from ._setting import SETTING, setting
from ._store import ThreadStore
from ._stores import MemoryThreadStore, store_for
from ._thread import ParkedRun, Thread, parked_as, with_parked

CUT_SHORT = Message(role="assistant", content="That turn was cut short after these calls.")
_GIVEN_UP = Message(role="assistant", content="That was given up, and its calls were not made.")
_MOST_ATTEMPTS = 500


@dataclass(slots=True)
class Turn:
    agent: AgentCore
    executor: Executor
    caller: ToolContext
    thread: Thread
    store: ThreadStore
    is_stored: bool
    """The thread is in `store`. Of a snapshot that the host keeps, only the journal is."""
    journal: Journal | None = None
    given_up: list[Journal] = field(default_factory=list)
    ended: AgentResult | None = None
    """How an earlier resume of the same snapshot ended the turn."""
    own: ParkedRun | None = None
    """Where it waits, if it is not a new turn."""
    answers: str = ""
    """For a worker: the request on whose decision it goes on. What comes of it is kept."""

    @classmethod
    def of(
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
        store = store_for(agent.threads, executor)
        if thread is not None:
            if thread_id:
                raise ConfigError("give thread_id= for a stored thread, or thread=, not both")
            if require_type("thread", thread, Thread).owner not in ("", caller.owner):
                raise Forbidden("this thread is another caller's: pass their user_id= or ctx=")
            return cls(agent, executor, caller, thread, store, False)
        if thread_id != "":
            store.records(thread_id, caller.owner)
        empty = Thread(id=thread_id, owner=caller.owner)
        return cls(agent, executor, caller, empty, store, bool(thread_id))

    async def read(self) -> dict[str, Any]:
        """Bring `thread` up to date, and return the turns that have effects and no end."""
        if not self.is_stored:
            return await (await self.records()).unended() if self.thread.id else {}
        self.thread, unended = await (await self.records()).opening()
        return unended

    @property
    def parked(self) -> ParkedRun:
        if self.own is None:
            raise ThreadConflict(
                f"nothing waits in thread {self.thread.id!r} of this caller: its turn has ended, "
                "or thread_id=, thread=, user_id= or ctx= is not what the run had"
            )
        return self.own

    @property
    def waiting(self) -> list[ParkedRun]:
        """The agent's own waiting turns, of which there must be one."""
        own = [parked for parked in self.thread.waiting if parked.agent == self.agent.name]
        if not own and (other := self.thread.parked) is not None:
            raise ThreadConflict(f"the turn that waits is agent {other.agent!r}'s: resume that one")
        return own or [self.parked]

    async def move_on(self) -> None:
        """Before a new turn: have the thread tell of those that wait."""
        while (thread := moved_on(self.thread, self.agent.redact)) is not self.thread:
            try:
                self.thread = (
                    await (await self.records()).save(thread) if self.is_stored else thread
                )
            except ThreadConflict:
                await self.read()

    def context(self, state: Mapping[str, Any] | None = None) -> ToolContext:
        caller, thread, journal = self.caller, self.thread, self.journal
        run_id = journal.listing["run_id"] if journal and journal.listing else caller.run_id
        run_id = self.own.run_id if self.own else run_id or new_run_id()
        ctx = self.executor.context(run_id, user_id=caller.user_id, principal=caller.principal)
        if run_id == caller.run_id:
            with caller.run.lock:
                known = set(caller.run.marks), dict(caller.run.counters)
            ctx.run.restore(*known)
        read = journal.notes.get("untrusted", ()) if journal else ()
        mark_untrusted(ctx.run, [*thread.untrusted, *read, *untrusted_sources(caller.run)])
        # What a parked turn has written is later than what its caller began with.
        kept = to_jsonable(thread.state)
        merged = {**caller.state, **kept} if self.own else {**kept, **caller.state}
        return replace(
            caller,
            run_id=run_id,
            run=ctx.run,
            state={**merged, **(state or {})},
            thread_id=thread.id or caller.thread_id,
            sink=caller.sink or ctx.sink,
        )

    async def take(self, job: Job, *, reruns_in_doubt: bool = False) -> tuple[AgentResult, Outcome]:
        meter, ctx, journal = Meter(), job.ctx, self.journal
        files = self._artifacts(ctx)
        if journal is not None:
            job.executor = job.executor.derive(
                hooks=[Replay(journal, job.executor, reruns_in_doubt)]
            )
            job.is_top = True
        marks = journal and journal.following("untrusted", lambda: untrusted_sources(ctx.run))
        try:
            kept_in = journal or SETTING.get().journal
            followed = parking_for(follower_of(self.agent), ctx.run_id) if self.is_stored else None
            with (
                setting(artifacts=files, journal=kept_in),
                marks or nullcontext(),
                followed or nullcontext(),
            ):
                outcome = await self.agent.perform(job, meter)
        except Exception:
            if journal is not None and journal.is_stored and not effects_in(journal.notes):
                with suppress(StoreUnavailable), failing_closed():
                    await journal.end()  # nothing came of it, so the next attempt starts afresh
            raise
        finally:
            if self.caller.run_id:
                mark_untrusted(self.caller.run, untrusted_sources(ctx.run))
        parked = self._parking(job, outcome) if outcome.status == "pending" else None
        result = AgentResult(
            output=outcome.output,
            status=outcome.status,
            messages=self.thread.messages + tuple(outcome.messages),
            usage=meter.usage,
            pending=outcome.pending,
            in_doubt=outcome.in_doubt,
            run_id=ctx.run_id,
            thread=self.thread,
            artifacts=files,
        )
        said = () if parked else outcome.messages
        try:
            thread = await self._save(ctx, said, parked, outcome)
            is_late = self.own is not None and self.own.id in self.thread.mentioned and not parked
            messages = thread.messages if is_late else result.messages
            return replace(result, thread=thread, messages=messages), outcome
        except ThreadConflict as conflict:
            conflict.result = replace(result, thread=self._after(self.thread, ctx, said, parked))
            raise

    async def give_up(self) -> Thread:
        """End the turn that is held. The thread keeps its effects, so no model repeats them."""
        assert self.journal is not None
        notes, parked = self.journal.notes, self.own
        ctx, said = self.context(), effects_in(notes)
        if self.thread.messages[-1:] == (chat.CUT_SHORT,):  # a chat's host has told of them
            said = []
        if said:
            asked = (parked.progress if parked else notes.get("admitted") or {}).get("input", "")
            said = [Message(role="user", content=shown(asked, self.agent.redact)), *said, CUT_SHORT]
        elif parked is not None and parked.id in self.thread.mentioned:
            said = [
                Message(
                    role="user", content=shown(parked.progress.get("input", ""), self.agent.redact)
                ),
                _GIVEN_UP,
            ]
        if not parked:
            ctx = replace(ctx, state={**self.thread.state, **notes.get("state", {})})
        if self.is_stored:
            self.thread = await self._save(ctx, said, None, Outcome())
        else:  # its notes must last until the host has a snapshot with these messages
            self.thread = self._after(self.thread, ctx, said, None)
            self.given_up.append(self.journal)
            self.journal = None
        return self.thread

    async def catch_up(self) -> bool:
        """True if this snapshot was resumed before; `thread` is then the one that came of it."""
        if self.is_stored or not (sequel := await sequel_of(await self.records(), self.parked)):
            return False
        old, later = self.parked, parked_as(sequel.thread, self.own)
        kept = {name: getattr(sequel.thread, name) for name in ("owner", "state", "untrusted")}
        kept["untrusted"] = tuple(sorted({*kept["untrusted"], *self.thread.untrusted}))
        kept["messages"] = self.thread.messages + sequel.thread.messages
        self.thread, self.own = with_parked(self.thread, old, later).model_copy(update=kept), later
        if self.caller.run_id:
            mark_untrusted(self.caller.run, self.thread.untrusted)
        if later is None:
            self.ended = self.result_of(sequel, old.run_id, self.thread.messages)
        return True

    async def kept_answer(self) -> AgentResult | None:
        """What came of the turn that a worker took for the request `answers`."""
        if (kept := await answer_of(await self.records(), self.answers)) is None:
            return None
        await self.read()
        return self.result_of(kept, self.caller.run_id, self.thread.messages[: kept.length])

    def result_of(self, ended: Sequel, run_id: str, messages: tuple[Message, ...]) -> AgentResult:
        """The result of a turn that was taken earlier."""
        parked = ended.thread.parked if ended.status == "pending" else None
        return AgentResult(
            output=self.agent.typed_output(ended.output) if ended.status == "done" else None,
            status=ended.status,
            messages=messages,
            usage=Usage(),
            pending=() if parked is None else parked.waiting,
            in_doubt=(),
            run_id=run_id,
            thread=self.thread,
            artifacts=self._artifacts(self.caller),
        )

    async def let_go(self) -> None:
        while self.journal or self.given_up:
            journal, self.journal = self.journal or self.given_up.pop(), None
            await journal.close()

    async def records(self) -> ThreadRecords:
        name = self.thread.id
        if not self.is_stored:  # apart from any stored thread with its id
            name = digest(["snapshot", name or self.parked.run_id])
        return await self.store.writing(name, self.caller.owner)

    def _parking(self, job: Job, outcome: Outcome) -> ParkedRun:
        progress = {name: value for name, value in job.progress.items() if name != "notes"}
        if self.journal is not None:
            # Work that stopped at a call in doubt starts over, so it needs all of its notes.
            notes = self.journal.notes if outcome.in_doubt else carried(self.journal.notes)
            progress |= {"notes": copy.deepcopy(notes)} if notes else {}
        asked = tuple(r for r in (*outcome.pending, *outcome.in_doubt) if r.approval_id)
        if self.own is not None:
            return self.own.model_copy(update={"waiting": asked, "progress": progress})
        listing = (self.journal and self.journal.listing) or {}
        return ParkedRun(
            agent=self.agent.name,
            run_id=job.ctx.run_id,
            waiting=asked,
            progress=progress,
            id=new_id(),
            asked=listing.get("input") or digest_of_input(self.agent.name, job.input),
        )

    async def _save(
        self, ctx: ToolContext, said: Sequence[Message], parked: ParkedRun | None, outcome: Outcome
    ) -> Thread:
        with failing_closed():
            thread = await uncancelled(self._store(ctx, said, parked, outcome))
            for journal in self.given_up:
                await journal.end()
            return thread

    async def _store(
        self, ctx: ToolContext, said: Sequence[Message], parked: ParkedRun | None, outcome: Outcome
    ) -> Thread:
        """Store the turn, after any turns that other writers finished while it ran."""
        latest, journal = self.thread, self.journal
        if journal is None:
            return self._after(latest, ctx, said, parked)
        records = await self.records()
        for _ in range(_MOST_ATTEMPTS):
            thread = self._after(latest, ctx, said, parked)
            if self.is_stored:
                with suppress(ThreadConflict):
                    kept = (
                        await self._answer(records, thread, parked, outcome) if self.answers else []
                    )
                    return await records.save(thread, partial(_end_with, journal, kept))
            elif await journal.end(self._using_up(records, thread, outcome)):
                return thread
            found = await records.load() if self.is_stored else latest
            is_deleted = found is None and latest.version > 0
            latest = found or latest
            if journal.is_lost or is_deleted or parked_as(latest, self.own) != self.own:
                raise ThreadConflict(
                    f"while this turn ran, another writer resumed it or deleted thread "
                    f"{thread.id!r}, so the turn was not stored; it is in this error's `result`"
                )
        raise StoreUnavailable(f"other writers keep changing thread {latest.id!r}: try again")

    def _using_up(self, records: ThreadRecords, after: Thread, outcome: Outcome) -> list[Write]:
        """A snapshot whose resume had effects gives that resume's outcome from now on."""
        if self.own is None or self.journal is None or not self.journal.is_stored:
            return []
        added = after.model_copy(update={"messages": after.messages[len(self.thread.messages) :]})
        return self._sequel(outcome, added).writes(records, self.own)

    async def _answer(
        self, records: ThreadRecords, after: Thread, parked: ParkedRun | None, outcome: Outcome
    ) -> list[Write]:
        waiting = parked and parked.model_copy(update={"progress": {}})
        sequel = self._sequel(outcome, Thread(parked=waiting), len(after.messages))
        return [] if outcome.in_doubt else [await sequel.as_answer(records, self.answers)]

    def _sequel(self, outcome: Outcome, thread: Thread, length: int = 0) -> Sequel:
        is_done, agent = outcome.status == "done", self.agent
        output = agent.as_json(agent.output_form, outcome.output) if is_done else None
        return Sequel(status=outcome.status, output=output, thread=thread, length=length)

    def _after(
        self, thread: Thread, ctx: ToolContext, said: Sequence[Message], parked: ParkedRun | None
    ) -> Thread:
        gone = self.thread.state.keys() - ctx.state.keys()
        state = {key: value for key, value in thread.state.items() if key not in gone}
        said = as_later(said) if self.own and self.own.id in thread.mentioned else said
        update = {
            "owner": ctx.owner,
            "messages": thread.messages + tuple(said),
            "state": state | changes(self.thread.state, ctx.state),
            "untrusted": tuple(sorted({*thread.untrusted, *untrusted_sources(ctx.run)})),
        }
        return with_parked(thread, self.own, parked).model_copy(update=update)

    def _artifacts(self, ctx: ToolContext) -> Artifacts:
        if self.thread.id:
            return Artifacts(self.store, self.thread.id, owner=ctx.owner)
        return SETTING.get().artifacts or Artifacts(MemoryThreadStore(), "unnamed")


def follower_of(agent: AgentCore) -> str:
    return f"run:agent:{agent.name}"


def digest_of_input(agent: str, input: Any) -> str:
    return digest([agent, to_jsonable(input)])


async def _end_with(journal: Journal, more: list[Write], writes: Sequence[Write]) -> bool:
    return await journal.end([*writes, *more])
