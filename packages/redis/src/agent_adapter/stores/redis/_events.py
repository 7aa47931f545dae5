"""Each run's events on Redis, for any worker to replay and follow."""

from __future__ import annotations

import asyncio
import json
import threading
from collections.abc import AsyncIterator

from agent_adapter.authoring import (
    checks_types,
    require_amount,
    require_count,
    reset_after_fork,
    to_jsonable,
)
from agent_adapter.runtime import new_id
from agent_adapter.tracing import CONTENT_KEYS, Event

from ._client import ClientSource, Script
from ._queued import QueuedStore, run_key

# A writer numbers its events, so that a batch which is sent again adds nothing twice.
_SAVE = Script("""
local ttl, most, writer = ARGV[1], ARGV[2], prefix .. 'writer:' .. ARGV[3]
local saved = tonumber(redis.call('GET', writer) or 0)
for i = 4, #ARGV, 3 do
  if tonumber(ARGV[i]) > saved then
    local key = prefix .. 'run:' .. ARGV[i + 1]
    local last = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0
    redis.call('ZADD', key, last + 1, (last + 1) .. ' ' .. ARGV[i + 2])
    redis.call('ZREMRANGEBYRANK', key, 0, -1 - most)
    redis.call('PEXPIRE', key, ttl)
    redis.call('SET', writer, ARGV[i], 'PX', ttl)
  end
end
""")
# A reader that is ahead of the run knew it before it expired, and starts over.
_READ = Script("""
local key, after = prefix .. 'run:' .. ARGV[1], ARGV[2]
if tonumber(redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2] or 0) < tonumber(after) then
  after = 0
end
return redis.call('ZRANGEBYSCORE', key, '(' .. after, '+inf')
""")


@checks_types
class RedisEventStream(QueuedStore[tuple[int, str, str]]):
    """The HTTP server's `EventStream`, shared by every worker.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each loop.
        prefix: Starts every key.
        max_events_per_run: Beyond this, a run's oldest events are dropped.
        ttl_s: How long a run is kept after its last event.
        include_content: Whether to keep arguments and results too.
        poll_s: How often a follower asks; it holds no connection in between.
        max_queued: With this many events unwritten, newer ones are dropped with a warning.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:events:",
        max_events_per_run: int = 1000,
        ttl_s: float = 86400,
        include_content: bool = False,
        poll_s: float = 0.2,
        max_queued: int = 100_000,
    ) -> None:
        super().__init__(client_factory, prefix, "event stream", ttl_s, max_queued)
        self._most = require_count("max_events_per_run", max_events_per_run)
        self._poll_s = require_amount("poll_s", poll_s)
        self._left_out = frozenset() if include_content else CONTENT_KEYS
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._writer_id, self._emitted = new_id(), 0

    def emit(self, event: Event, /) -> None:
        """Queue `event`; it never waits."""
        data = {name: value for name, value in event.data.items() if name not in self._left_out}
        fields = {"type": event.type, "call_id": event.call_id, "parent_id": event.parent_id}
        text = json.dumps(fields | {"ts": event.ts, "data": to_jsonable(data)})
        with self._lock:
            self._emitted += 1
            self._writer.write((self._emitted, run_key(event.owner, event.run_id), text))

    async def subscribe(
        self, run_id: str, *, owner: str = "", after: int = 0, follow: bool = True
    ) -> AsyncIterator[tuple[int, Event]]:
        """The run's events that are numbered above `after`; with `follow`, later ones too."""
        await self._flushed()
        while True:
            # Shielded, since on Python 3.11 the client can swallow a follower's cancellation.
            for line in await asyncio.shield(self._run(_READ, run_key(owner, run_id), after)):
                number, _, text = line.partition(" ")
                after = int(number)
                yield after, Event(run_id=run_id, owner=owner, **json.loads(text))
            if not follow:
                return
            await asyncio.sleep(self._poll_s)

    async def _save(self, batch: list[tuple[int, str, str]]) -> None:
        fields = [field for queued in batch for field in queued]
        await self._run(_SAVE, self._ttl_ms, self._most, self._writer_id, *fields)
