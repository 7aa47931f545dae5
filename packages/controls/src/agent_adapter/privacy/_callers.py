"""Finding a caller in every store, to hand over what is there or to erase it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agent_adapter import Executor, Principal
from agent_adapter import state as st
from agent_adapter.approval import StateApprovalStore, as_decision
from agent_adapter.authoring import checks_types, require_methods, require_type, to_jsonable
from agent_adapter.authoring.calls import owners_named
from agent_adapter.cache import owner_suffix
from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.hooks import redact
from agent_adapter.runs import Recorder, RunFolder
from agent_adapter.runtime import in_thread
from agent_adapter.tracing import Event, EventType, emit

from . import _records


@dataclass(frozen=True, slots=True)
class CallerData:
    """What was found on a caller."""

    counts: dict[str, int] = field(default_factory=dict)
    """How many items of each kind were exported or erased."""
    data: dict[str, list[Any]] = field(default_factory=dict, repr=False)
    """Of an export: those items, as JSON, with secret-named values masked."""
    not_reached: list[str] = field(default_factory=list)
    """Each place that holds more, or may, and what to do about it."""


@checks_types
async def export_caller(
    executor: Executor,
    caller: str,
    *,
    principal: str = "",
    stores: Sequence[object] = (),
    memories: Sequence[Any] = (),
    runs: Sequence[str | os.PathLike[str]] = (),
    by: str | Principal = "",
) -> CallerData:
    """Return all that is held on one caller. The errors are those of `erase_caller`.

    Args:
        executor: Its state store, cache and ledger are searched.
        caller: The id of a user or of a principal.
        principal: The principal that the user came through, if any.
        stores: Further stores to search, such as a thread store of its own.
        memories: The memories to search.
        runs: Folders of recorded runs to search.
        by: Who asks, for the audit log.
    """
    found, held = _Places(executor, caller, principal, stores, memories, runs), CallerData()
    with st.failing_closed():
        for state in found.states:
            for kind in (*_records.ERASED, *_records.DISOWNED, *_records.KEPT):
                records = await _records.owned(state, kind, found.owners)
                _add(held, kind, [_records.readable(record) for record in records])
        for key in await found.cache_keys(held):
            value = None if executor.cache is None else await executor.cache.get(key)
            _add(held, "cache", [] if value is None else [redact(json.loads(value))])
        await found.note_the_rest(held)
    for memory in memories:
        _add(held, "memory", to_jsonable(await memory.export(found.memory_scope())))
    for folder, keys in await in_thread(found.recorded_runs):
        _add(held, "recorded-run", [await in_thread(folder.events, key) for key in keys])
    for owner in found.owners if executor.ledger is not None else ():
        _add(held, "ledger", to_jsonable(executor.ledger.entries(owner=owner)))  # type: ignore[union-attr]
    found.announce(EventType.CALLER_EXPORTED, held, by)
    return held


@checks_types
async def erase_caller(
    executor: Executor,
    caller: str,
    *,
    principal: str = "",
    stores: Sequence[object] = (),
    memories: Sequence[Any] = (),
    runs: Sequence[str | os.PathLike[str]] = (),
    by: str | Principal = "",
) -> CallerData:
    """Erase a caller's approvals, threads, checkpoints, memories, cache entries and recorded runs.

    Their waiting calls will never run. Pause the caller first, or they may add more meanwhile.
    If it fails part way, call it again. The audit log, which has only digests of callers, stays.

    Args:
        executor: Its state store, approval store, cache and recorders are searched.
        caller: A user's id, or a principal's.
        principal: The principal through which that user calls, if there is one.
        stores: More stores, such as an agent's own `threads`: objects, paths or URLs.
        memories: The memories in which the caller is a user.
        runs: More folders of recorded runs.
        by: Who asks for it, for the audit log.

    Raises:
        ToolUsageError: One of the caller's calls is running or in doubt. Nothing was erased.
        ConfigError: `caller` is empty, or a store or a memory is none.
    """
    found, erased = _Places(executor, caller, principal, stores, memories, runs), CallerData()
    with st.failing_closed():
        if open_calls := await found.in_doubt():
            raise ToolUsageError(
                f"nothing was erased, since calls of this caller are running or in doubt: "
                f"{', '.join(open_calls)}. Wait for them, or settle them"
            )
        await found.note_the_rest(erased)
        for store in stores:  # it also forgets what this process has read of them
            for owner in found.owners if hasattr(store, "ids") else ():
                for thread_id in await store.ids(owner=owner):  # type: ignore[attr-defined]
                    _count(erased, "thread", await store.delete(thread_id, owner=owner))  # type: ignore[attr-defined]
        for state in found.states:
            for kind in (*_records.ERASED, *_records.DISOWNED):
                for record in await _records.owned(state, kind, found.owners):
                    await _records.erase(state, record)
                    _count(erased, kind, kind in _records.ERASED)
            if isinstance(state, st.SQLiteStateStore) and not await state.scrub():
                erased.not_reached.append("a SQLite file's log, which is being read: erase again")
        for key in await found.cache_keys(erased):
            await executor.cache.delete(key)  # type: ignore[union-attr]
            _count(erased, "cache", 1)
    for memory in memories:
        _count(erased, "memory", await memory.delete(scope=found.memory_scope()))
    for folder, keys in await in_thread(found.recorded_runs):
        for key in keys:
            await in_thread(folder.delete, key)
        _count(erased, "recorded-run", len(keys))
    found.announce(EventType.CALLER_ERASED, erased, by)
    return erased


class _Places:
    def __init__(
        self,
        executor: Executor,
        caller: str,
        principal: str,
        stores: Sequence[object],
        memories: Sequence[Any],
        runs: Sequence[str | os.PathLike[str]],
    ) -> None:
        self._executor = require_type("executor", executor, Executor)
        if not require_type("caller", caller, str):
            raise ConfigError("caller is a user's or a principal's id, and cannot be empty")
        if not all(isinstance(each, list | tuple) for each in (stores, memories, runs)):
            raise ConfigError("stores, memories and runs are lists")
        for memory in memories:
            require_methods("each of memories", memory, "export", "delete")
        self._caller, self._folders = (
            caller,
            [Path(folder).expanduser().absolute() for folder in runs],
        )
        if missing := [str(folder) for folder in self._folders if not folder.is_dir()]:
            raise ConfigError(f"runs names {missing[0]}, which is no folder")
        self.owners = owners_named(caller, principal)
        self._is_narrowed, setup = bool(principal), executor.setup
        approvals = setup.deferred and setup.deferred.store
        self._has_own_approvals = approvals is not None and not isinstance(
            approvals, StateApprovalStore
        )
        own = [setup.state, setup.runs.memory, None if self._has_own_approvals else approvals]
        opened = [_records.state_of(store) for store in (*own, *stores) if store is not None]
        self.states = list({id(state): state for state in opened}.values())

    def memory_scope(self) -> Any:
        return import_module("agent_adapter.memory").MemoryScope(user_id=self._caller)

    async def in_doubt(self) -> list[str]:
        views = (StateApprovalStore(s, kind=kind) for s in self.states for kind in _records.CALLS)
        records = [record for view in views for record in await view.in_doubt()]
        return [r.approval_id for r in records if r.request.caller.owner in self.owners]

    async def cache_keys(self, report: CallerData) -> list[str]:
        if (cache := self._executor.cache) is None:
            return []
        if (keys_ending := getattr(cache, "keys_ending", None)) is None:
            report.not_reached.append(
                "the cache, which has no keys_ending(): clear it, or let it expire"
            )
            return []
        return [key for owner in self.owners for key in await keys_ending(owner_suffix(owner))]

    def recorded_runs(self) -> list[tuple[RunFolder, list[str]]]:
        recorders = [sink for sink in self._executor.sink.sinks if isinstance(sink, Recorder)]
        for recorder in recorders:
            recorder.flush()
        paths = dict.fromkeys([*(recorder.folder for recorder in recorders), *self._folders])
        folders = map(RunFolder, paths)
        return [(f, [run.key for run in f.refresh() if run.owner in self.owners]) for f in folders]

    async def note_the_rest(self, report: CallerData) -> None:
        if self._has_own_approvals:
            report.not_reached.append(
                "the approval store, which is your own: use its purge(owner=)"
            )
        for state in () if self._is_narrowed else self.states:
            for owner in sorted(
                await _records.principals_over(state, self._caller) - {*self.owners}
            ):
                id = unquote(owner.removeprefix("principal:").partition("/")[0])
                report.not_reached.append(
                    f"a user of that name under the principal {id!r}: name that principal"
                )

    def announce(self, type: str, report: CallerData, by: str | Principal) -> None:
        facts = {
            "count": sum(report.counts.values()),
            "decided_by": as_decision(True, by).decided_by,
        }
        emit(self._executor.sink, Event(type, data=facts, owner=self.owners[0]))


def _add(held: CallerData, kind: str, items: list[Any]) -> None:
    if items:
        held.data.setdefault(kind, []).extend(items)
        _count(held, kind, len(items))


def _count(report: CallerData, kind: str, count: int) -> None:
    if count:
        report.counts[kind] = report.counts.get(kind, 0) + count
