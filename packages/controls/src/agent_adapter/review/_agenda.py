"""Working through one follower's follow-ups as they fall due, on any number of workers."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent_adapter import state as st
from agent_adapter.authoring import log_failure
from agent_adapter.authoring.reviews import FOLLOW_UP, scheduled
from agent_adapter.cache import digest
from agent_adapter.errors import AdapterError, ApprovalNotFound, StateForgotten
from agent_adapter.exec import Backoff

LEASE_S = 10.0
"""How long after a worker's last sign of life another may take its follow-up."""
_BACKOFF = Backoff(base_s=1, max_s=300)
_log = logging.getLogger("agent_adapter.approval")


@dataclass(slots=True)
class FollowUp:
    """What one follower still has to do about one request."""

    approval_id: str
    """The id of the request for approval."""
    notes: dict[str, Any]
    """JSON that the follower keeps from one time to the next."""
    save: Callable[[], Awaitable[None]]
    """Stores the notes now. They are stored when the follower returns or raises, too."""
    due: float = math.inf
    """Set it to come back by then. A change to the request always brings the follower back."""
    is_done: bool = False
    """Set it to hear no more of the request."""


class Agenda:
    """Hands each due follow-up to `attend`, in one worker at a time, and again if that raises.

    Args:
        state: The store that holds the follow-ups.
        follower: Whose they are.
        attend: Does what is owed.
        what: Names that work in a log line.
        concurrency: How many it attends to at once.
        one_per_run: The follow-ups of one run wait for each other too.
    """

    def __init__(
        self,
        state: st.StateStore,
        follower: str,
        attend: Callable[[FollowUp], Awaitable[None]],
        *,
        what: str,
        concurrency: int = 8,
        one_per_run: bool = False,
    ) -> None:
        self._state, self._follower, self._attend, self._what = state, follower, attend, what
        self._concurrency, self._one_per_run = concurrency, one_per_run
        self._working: dict[st.Key, asyncio.Task[None]] = {}
        self._woken, self._is_stopped = asyncio.Event(), False

    async def run_once(self) -> None:
        """Attend to all that is due now, and wait for that."""
        began, passed = time.time(), set[st.Key]()
        while await self._start_due(began, passed) or self._working:
            if tasks := list(self._working.values()):
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)

    async def run_forever(self, interval_s: float) -> None:
        """Look every `interval_s`, until it is stopped or cancelled. It outlasts an outage.

        Args:
            interval_s: The seconds between looks.
        """
        is_down = False
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(interval_s):
                        await self._woken.wait()
                self._woken.clear()
                if self._is_stopped:
                    await asyncio.gather(*self._working.values())
                    return
                try:
                    await self._start_due(time.time(), set())
                    is_down = False
                except Exception as error:
                    if not is_down:
                        log_failure(_log, f"reading the store for {self._what}", error)
                    is_down = True
        finally:
            for task in (tasks := list(self._working.values())):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def wake(self) -> None:
        """Have `run_forever` look now."""
        self._woken.set()

    def stop(self) -> None:
        """Have `run_forever` finish what it has begun, and return."""
        self._is_stopped = True
        self.wake()

    async def _start_due(self, now: float, passed: set[st.Key]) -> bool:
        """Whether it started any."""
        before = len(passed)
        label, after = digest(self._follower), None
        while len(self._working) < self._concurrency:
            page = await self._state.find(FOLLOW_UP, label=label, after=after, limit=16)
            for item in page.records:
                if int(item.order) > now * 1e6 or len(self._working) >= self._concurrency:
                    return len(passed) > before
                if item.key not in passed and item.key not in self._working:
                    passed.add(item.key)
                    self._working[item.key] = asyncio.create_task(self._work(item))
            if (after := page.after) is None:
                break
        return len(passed) > before

    async def _work(self, item: st.Record) -> None:
        body = item.body
        held = digest([self._follower, item.owner, body["run_id"]]) if self._one_per_run else ""
        key = st.Key(f"{FOLLOW_UP}-lease", held or item.key.id)
        lease = st.Lease(self._state, key, ttl=LEASE_S, owner=item.owner)
        try:
            # Out of the others' way, and due again by itself if this worker dies.
            if not await lease.take([scheduled(item, body, time.time() + LEASE_S)]):
                await self._state.commit([scheduled(item, body, time.time() + LEASE_S / 10)])
                return
            async with lease:
                await self._attend_to(item, lease)
            self.wake()  # there is room for the next
        except Exception as error:
            log_failure(_log, f"storing the progress of {self._what}", error)
        finally:
            del self._working[item.key]

    async def _attend_to(self, item: st.Record, lease: st.Lease) -> None:
        async def save(is_last: bool = False, failures: int = 0) -> None:
            while (now := (await self._state.get([item.key]))[0]) is not None:
                body = now.body | {"notes": follow_up.notes, "failures": failures}
                due = follow_up.due if is_last else time.time() + LEASE_S
                due = time.time() if body["changes"] != item.body["changes"] else due
                write: st.Write = scheduled(now, body, None if due == math.inf else due)
                is_done = is_last and follow_up.is_done
                if await lease.commit([st.Delete(now.key, now.version) if is_done else write]):
                    return
                if lease.lost.is_set():
                    raise StateForgotten(f"another worker has taken over {self._what}")

        follow_up = FollowUp(item.body["approval_id"], item.body.get("notes", {}), save)
        failures = 0
        try:
            await self._attend(follow_up)
        except ApprovalNotFound as error:
            if error.approval_id != follow_up.approval_id:
                raise
            follow_up.is_done = True
        except Exception as error:
            failures = item.body.get("failures", 0) + 1
            follow_up.due = min(follow_up.due, time.time() + _BACKOFF.delay(failures))
            what = f"{self._what} of approval {follow_up.approval_id}"
            if isinstance(error, AdapterError):
                _log.warning("%s failed, and will be tried again: %s", what, error)
            else:
                log_failure(_log, what, error)
        await save(True, failures)
