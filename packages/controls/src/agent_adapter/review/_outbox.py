"""Sending notices apart from the calls that cause them, and again until they arrive."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Any

from agent_adapter import state as st
from agent_adapter.approval import ApprovalRequest, ApprovalStore, StateApprovalStore
from agent_adapter.authoring import log_failure, require_amount
from agent_adapter.authoring.reviews import (
    context_of,
    first_follow_ups,
    follow_up_key,
    lapsed,
    scheduled,
)
from agent_adapter.errors import ConfigError
from agent_adapter.runtime import call_off_loop, is_async_callable
from agent_adapter.tracing import EventSink, EventType, emit, make_event

from ._agenda import Agenda, FollowUp
from ._background import Background
from ._notices import Notice, next_notice_at, owed

_MOST_RECEIVERS = 8  # each has a write in the request's commit
_SEND_TIMEOUT_S = 15.0
_POLL_S = 1.0
_FUNCTIONS_WAIT_S = 0.25
_FUNCTIONS_POLL_S = _SEND_TIMEOUT_S + 5
_log = logging.getLogger("agent_adapter.approval")


class Outbox:
    """The notices of a `DeferredApproval`, which has it as `outbox`.

    A thread sends them, in each process that has an executor with that port. What is unsent is in
    the approval store, so any of these processes can send it.

    Args:
        store: The approval store.
        notify: A `Notifier`, a function of each new request, or a list of these.
        remind_every_s: How often notifiers hear again of a request that still waits.

    Raises:
        ConfigError: There are reminders, and no `Notifier` to get them.
    """

    def __init__(self, store: ApprovalStore, notify: Any, remind_every_s: float | None) -> None:
        self._receivers, self._store = _by_name(notify), store
        self._every_s = remind_every_s and require_amount("remind_every_s", remind_every_s)
        self._functions = {n: to for n, to in self._receivers.items() if not _is_notifier(to)}
        only_functions = len(self._functions) == len(self._receivers)
        if remind_every_s is not None and (only_functions or not remind_every_s):
            raise ConfigError("remind_every_s takes seconds, and needs a Notifier in notify=")
        # Another kind of store has no place for follow-ups, and does not say when it changes.
        self._is_apart = not isinstance(store, StateApprovalStore)
        self._state = (
            store.state if isinstance(store, StateApprovalStore) else st.MemoryStateStore()
        )
        self._sink: EventSink | None = None
        self._slow: set[str] = set()
        self._tasks: set[asyncio.Future[None]] = set()
        agendas = [partial(self._agenda, name) for name in self._receivers]
        self._background = Background(agendas, _FUNCTIONS_POLL_S if only_functions else _POLL_S)

    async def flush(self, timeout: float = 10.0) -> None:
        """Try now to send all that is due, and wait for that for up to `timeout` seconds.

        Call it before a host freezes the process, as AWS Lambda does. An exit needs no call.

        Args:
            timeout: The most seconds to wait.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                loop = asyncio.get_running_loop()
                if own := [task for task in list(self._tasks) if task.get_loop() is loop]:
                    await asyncio.wait(own)
                await asyncio.wrap_future(self._background.drain())

    def stop(self, timeout: float = 5.0) -> None:
        """Send what this process has queued, for up to `timeout` seconds, and end the thread.

        Args:
            timeout: The most seconds to wait.
        """
        self._background.stop(timeout)

    def serve(self, sink: EventSink) -> None:
        """For the executor: begin to send, and tell `sink` of expiries and escalations.

        Args:
            sink: The executor's sink.
        """
        if self._sink is None:
            self._sink = sink
            self._background.start()

    def followers(self) -> dict[str, float | None]:
        """For the port: who follows a new request, and when each is first due."""
        now = time.time()
        # A function's first turn is in `parked`, and the outbox's only if that leaves no trace.
        return {n: now + _FUNCTIONS_POLL_S * (n in self._functions) for n in self._receivers}

    async def parked(self, request: ApprovalRequest) -> None:
        """For the port: `request` has just been stored.

        Args:
            request: The call that now waits.
        """
        if self._is_apart:
            await self._state.commit(first_follow_ups(request))
        if len(self._functions) < len(self._receivers):
            self._background.wake()
        await asyncio.gather(*(self._call_now(name, request) for name in self._functions))

    async def _call_now(self, name: str, request: ApprovalRequest) -> None:
        """Hosts count on a quick function having run by the time they hear that the call waits."""
        function, has_run = self._functions[name], asyncio.Event()
        loop = asyncio.get_running_loop()

        async def call() -> None:
            is_sent = False
            try:
                await _in_time(call_off_loop(function, request.model_copy(deep=True)))
                is_sent = True
            except Exception as error:
                log_failure(_log, f"notifying of approval {request.approval_id}", error)
            finally:
                with suppress(RuntimeError):  # that loop has ended
                    loop.call_soon_threadsafe(has_run.set)
                await self._note_first_try(name, request.approval_id, is_sent)

        task: asyncio.Future[None]
        if is_async_callable(function):  # it may use clients that belong to the caller's loop
            self._tasks.add(task := asyncio.ensure_future(call()))
            task.add_done_callback(self._tasks.discard)
        else:
            task = asyncio.wrap_future(self._background.submit(call()))
        with suppress(TimeoutError):
            await asyncio.wait_for(has_run.wait(), 0 if name in self._slow else _FUNCTIONS_WAIT_S)
            self._slow.discard(name)
            await asyncio.shield(task)
            return
        self._slow.add(name)

    async def _note_first_try(self, name: str, approval_id: str, is_sent: bool) -> None:
        def plan(item: st.Record | None) -> tuple[list[st.Write], None]:
            if item is None:
                return [], None
            again = scheduled(item, item.body, time.time())
            return [st.Delete(item.key, item.version) if is_sent else again], None

        try:
            await st.update(self._state, [follow_up_key(name, approval_id)], plan)
        except Exception as error:  # it falls due by itself
            log_failure(_log, f"storing the progress of notifying of {approval_id}", error)
        if not is_sent:
            self._background.wake()

    def _agenda(self, name: str) -> Agenda:
        return Agenda(self._state, name, partial(self._attend, name), what="notifying")

    async def _attend(self, name: str, follow_up: FollowUp) -> None:
        record = await lapsed(self._store, await self._store.get(follow_up.approval_id), self._sink)
        receiver, notes = self._receivers[name], follow_up.notes
        if name in self._functions:
            await _in_time(call_off_loop(receiver, record.request))
            follow_up.is_done = True
            return
        follow_up.due = next_notice_at(record, self._every_s)
        if self._is_apart and record.decision is None:
            follow_up.due = min(follow_up.due, time.time() + 5 * _POLL_S)
        notices = list(owed(record, self._every_s, notes.setdefault("memo", {})))
        # Only the ids that could come again are kept, so that years of reminders take no room.
        sent = notes["sent"] = [n.id for n in notices if n.id in notes.get("sent", ())]
        for notice in notices if name == self._herald else ():
            self._announce(notice, notes.setdefault("announced", []))
        for notice in notices:
            if notice.id not in sent:
                await _in_time(call_off_loop(receiver.send, notice))
                sent.append(notice.id)
                if notice is not notices[-1]:
                    await follow_up.save()
        follow_up.is_done = self._is_apart and record.decision is not None

    @property
    def _herald(self) -> str:
        """The one follower that also tells the sinks."""
        return next(name for name in self._receivers if name not in self._functions)

    def _announce(self, notice: Notice, announced: list[str]) -> None:
        if notice.kind == "escalated" and notice.id not in announced:
            announced.append(notice.id)
            request, groups = notice.request, list(notice.groups)
            facts: dict[str, Any] = {"tool": request.tool, "approval_id": request.approval_id}
            ctx = context_of(request)
            emit(self._sink, make_event(EventType.APPROVAL_ESCALATED, ctx, **facts, groups=groups))


async def _in_time(sending: Awaitable[object]) -> None:
    await asyncio.wait_for(sending, _SEND_TIMEOUT_S)


def _is_notifier(receiver: object) -> bool:
    send = getattr(receiver, "send", None)
    return is_async_callable(send) if callable(receiver) and send else callable(send)


def _by_name(notify: Any) -> dict[str, Any]:
    """Each receiver under a name that it also has in other workers, and after a deploy."""
    given = [] if notify is None else notify if isinstance(notify, list | tuple) else [notify]
    if len(given) > _MOST_RECEIVERS:
        raise ConfigError(f"notify takes at most {_MOST_RECEIVERS} notifiers")
    named, seen = {}, Counter[str]()
    for receiver in given:
        if isinstance(receiver, type) or not (callable(receiver) or _is_notifier(receiver)):
            raise ConfigError(
                "notify must be a function of the request, a Notifier or a list of these, "
                f"got {type(receiver).__name__}"
            )
        kind = getattr(receiver, "__qualname__", type(receiver).__qualname__)
        seen[kind] += 1
        named[f"notifier:{kind}:{seen[kind]}"] = receiver
    return named
