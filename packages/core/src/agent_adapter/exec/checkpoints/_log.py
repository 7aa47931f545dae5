"""A durable run in the hands of one worker: its lease, and its signed writes."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from agent_adapter._checks import require_amount, require_methods
from agent_adapter._gate import Gate
from agent_adapter._logs import log_failure
from agent_adapter.approval._records import Caller
from agent_adapter.errors import (
    AdapterError,
    CheckpointConflict,
    ConfigError,
    RecoveryNeedsDecision,
    StoreUnavailable,
    Unavailable,
)
from agent_adapter.runtime._cancelling import uncancelled

from .._runs.callers import caller_of, context_for
from .._runs.standing import restore, snapshot
from .._setup import Setup
from . import _seal
from ._store import FINISHED, CheckpointStore, RunStatus, StoredRun, not_found, taken_over

if TYPE_CHECKING:
    from agent_adapter._context import ToolContext
    from agent_adapter._run_state import RunState

Entry = dict[str, Any]
DEFAULT_LEASE_S = 30.0
_log = logging.getLogger("agent_adapter.checkpoints")


@dataclass(frozen=True, slots=True)
class Durability:
    """Where runs are kept, and how."""

    store: CheckpointStore
    """Holds the runs."""
    key: bytes
    """Signs them."""
    lease_s: float = DEFAULT_LEASE_S
    """For how many seconds a silent worker keeps a run."""

    @classmethod
    def of(
        cls, store: CheckpointStore, key: bytes | None, lease_s: float = DEFAULT_LEASE_S
    ) -> Self:
        """Check these settings, and return them together.

        Args:
            store: Holds the runs.
            key: Signs them.
            lease_s: For how many seconds a silent worker keeps a run.
        """
        require_methods("checkpoints", store, "create", "load", "claim", "append", "list")
        return cls(store, _seal.checked_key(key), require_amount("lease_s", lease_s))

    async def owner_of(self, run_id: str, ctx: ToolContext | None) -> str:
        """Return whose a run is.

        Args:
            run_id: The id of the run.
            ctx: The caller, if the host names one.

        Raises:
            ConfigError: Several callers have a run with this id, and there is no `ctx`.
            CheckpointNotFound: Nobody has.
        """
        if ctx is not None:
            return ctx.owner
        owners = [run.owner for run in await self.store.list(run_id=run_id)]
        if len(owners) > 1:
            raise ConfigError(f"several callers have a run {run_id!r}: pass ctx= to say whose")
        if not owners:
            raise not_found(run_id)
        return owners[0]


def checkpoints_on(setup: Setup) -> CheckpointStore:
    """Where the durable runs of an executor with `state=` are.

    Args:
        setup: The executor's `setup`.

    Raises:
        ConfigError: The executor was given no `state=`.
    """
    if setup.state is None or not setup.keeps_runs:
        raise ConfigError("no runs are kept here: pass checkpoints=, or give the executor state=")
    from ._state import StateCheckpointStore

    return StateCheckpointStore(setup.state)


class RunLog:
    """The entries of one run. `add` only queues; nothing is durable until `flush` returns.

    Args:
        kept: Where runs are kept.
        head: The run's status, lease and signature.
        entries: What is stored of it so far.
        chain: The hash of those entries.
    """

    def __init__(
        self, kept: Durability, head: StoredRun, entries: list[Entry], chain: bytes
    ) -> None:
        self.head = head
        self.entries = entries
        """Those that were there when it was opened."""
        self.failure: AdapterError | None = None
        """Set once a write fails; the run cannot go on in this worker."""
        self._kept = kept
        self._chain = chain
        self._queued: list[str] = []
        self._writing = Gate(1)
        self._run: RunState | None = None
        self._saved_counts: dict[str, Any] = {}
        self.is_held = False

    @classmethod
    async def create(cls, kept: Durability, ctx: ToolContext, name: str, first: Entry) -> Self:
        """Store a new run, and become its writer.

        Args:
            kept: Where runs are kept.
            ctx: The run and the caller.
            name: The name of its flow or loop.
            first: Its first entry.
        """
        caller = caller_of(ctx).model_dump(mode="json")
        first = {"format": _seal.FORMAT_VERSION, "caller": caller, **first}
        log = cls(kept, StoredRun(run_id=ctx.run_id, owner=ctx.owner, name=name), [first], b"")
        texts = [json.dumps(first)]
        log.head, log._chain = log._next_head(texts, "running", (), kept.lease_s)
        await kept.store.create(log.head, texts)
        log.is_held = True
        return log

    @classmethod
    async def read(cls, kept: Durability, run_id: str, owner: str) -> Self:
        """Read a run and verify its signature, without taking it over.

        Args:
            kept: Where runs are kept.
            run_id: The id of the run.
            owner: The caller, as `ToolContext.owner` names it.
        """
        head, texts = await kept.store.load(run_id, owner=owner)
        if (head.run_id, head.owner) != (run_id, owner):
            raise _seal.corrupt(f"run {run_id!r}")
        return cls(kept, head, *_seal.opened(kept.key, head, texts))

    async def take(self, *, only_if_free: bool) -> Self:
        """Become the run's one writer.

        Args:
            only_if_free: Leaves the run alone while another worker holds its lease.

        Raises:
            CheckpointConflict: Another worker holds the run, or took it first.
        """
        head, kept, now = self.head, self._kept, time.time()
        expired_by = now if only_if_free else None
        if not await kept.store.claim(head, lease_until=now + kept.lease_s, expired_by=expired_by):
            raise CheckpointConflict(f"another worker holds run {head.run_id!r}; leave it to them")
        # Read again: the last worker may have written since, and can no longer.
        taken = await self.read(kept, head.run_id, head.owner)
        if taken.head.epoch != head.epoch + 1:
            raise taken_over(head)
        taken.is_held = True
        return taken

    async def take_unfinished(self, *, only_if_free: bool) -> Self:
        """`take`, for a worker that is going to run it.

        Args:
            only_if_free: Leaves the run alone while another worker holds its lease.

        Raises:
            CheckpointConflict: The run has finished, or another worker holds it.
        """
        log = self if self.head.status in FINISHED else await self.take(only_if_free=only_if_free)
        if (status := log.head.status) in FINISHED:
            if log is not self:
                await log.flush(status)
            raise CheckpointConflict(f"run {log.head.run_id!r} is {status}: it needs no recovery")
        return log

    def context(self, live: ToolContext | None = None) -> ToolContext:
        """The caller who started the run, with the live objects of `live`.

        Args:
            live: A context in this process, whose `extras` the run gets.
        """
        caller = Caller.model_validate(self.entries[0]["caller"])
        ctx = context_for(caller, self.head.run_id, "", None if live is None else live.extras)
        if live is not None:
            ctx.ledger, ctx.cache, ctx.sink = live.ledger, live.cache, live.sink
        return ctx

    def add(self, entry: Entry) -> None:
        """Queue an entry for the next `flush`.

        Args:
            entry: JSON data.
        """
        self._queued.append(json.dumps(entry))

    async def flush(
        self, status: RunStatus = "running", waiting: Iterable[str] = (), *, release: bool = False
    ) -> None:
        """Write what is queued. Callers that arrive during a write share the next one.

        Args:
            status: The run's status from now on. Any but "running" gives up the lease.
            waiting: The ids of the requests that it waits for.
            release: Whether to give up the lease.
        """
        is_routine = status == "running" and not release and bool(self._queued)
        await self._writing.acquire()
        try:
            if self.failure is not None:
                raise self.failure
            if not self.is_held:  # a straggler, after the run has stopped
                raise taken_over(self.head)
            if self._queued or not is_routine:
                await self._write(status, tuple(waiting), release or status != "running")
        finally:
            self._writing.release()

    @asynccontextmanager
    async def held(self, run: RunState) -> AsyncIterator[None]:
        """Keep the lease inside the block, and record why if the block ends with an error.

        Args:
            run: The context's `run`, whose marks and counts are stored with each write.
        """
        for entry in self.entries:
            restore(run, entry.get("counts"))
        self._run, self._saved_counts = run, snapshot(run)
        renewing = asyncio.ensure_future(self._renew())
        try:
            yield
        except BaseException as error:
            if self.is_held and self.failure is None and not isinstance(error, GeneratorExit):
                with suppress(AdapterError):
                    await self.flush(_status_after(error), release=True)
            raise
        finally:
            self.is_held = False
            renewing.cancel()

    async def _renew(self) -> None:
        with suppress(AdapterError):  # the run's next write raises it
            while True:
                await asyncio.sleep(self._kept.lease_s / 3)
                await self._writing.acquire()
                try:
                    if not self.is_held or self.failure is not None:
                        return
                    await self._write("running", (), release=False)
                finally:
                    self._writing.release()

    async def _write(self, status: RunStatus, waiting: tuple[str, ...], release: bool) -> None:
        if self._run is not None and (counts := snapshot(self._run)) != self._saved_counts:
            self._saved_counts = counts
            self.add({"counts": counts})
        texts, self._queued = self._queued, []
        lease_s = None if release else self._kept.lease_s
        self.head, self._chain = self._next_head(texts, status, waiting, lease_s)
        self.is_held = not release
        try:
            await self._append(self.head, texts)
        except asyncio.CancelledError:
            # Nobody knows what the store holds now, and the same write twice changes nothing.
            await uncancelled(self._append(self.head, texts))
            raise
        if self.failure is not None:
            raise self.failure

    async def _append(self, head: StoredRun, texts: list[str]) -> None:
        try:
            await self._kept.store.append(head, texts)
        except AdapterError as error:
            self.failure = error
        except Exception as error:
            log_failure(_log, "the checkpoint store", error)
            self.failure = StoreUnavailable(
                f"the checkpoint store failed with {type(error).__name__}: "
                f"recover run {head.run_id!r} once it is back"
            )
            self.failure.__cause__ = error

    def _next_head(
        self, texts: list[str], status: RunStatus, waiting: tuple[str, ...], lease_s: float | None
    ) -> tuple[StoredRun, bytes]:
        now, chain = time.time(), _seal.extend(self._chain, texts)
        head, length = self.head, self.head.length + len(texts)
        text = _seal.sealed_text(head, chain, status, waiting, length)
        return head.copy_with(
            status=status,
            waiting=waiting,
            length=length,
            lease_until=0.0 if lease_s is None else now + lease_s,
            updated_at=now,
            seal=_seal.sign(self._kept.key, text),
        ), chain


def _status_after(error: BaseException) -> RunStatus:
    if isinstance(error, RecoveryNeedsDecision):
        return "in_doubt"
    # A run that was only interrupted is for any worker to take up.
    return "failed" if isinstance(error, Exception) and not is_passing(error) else "running"


def is_passing(error: BaseException | None) -> bool:
    """Whether a store, and not the run's own work, is what failed.

    Args:
        error: What ended the run. Its causes count too.
    """
    while error is not None:
        if isinstance(error, Unavailable | CheckpointConflict):
            return True
        error = error.__cause__
    return False
