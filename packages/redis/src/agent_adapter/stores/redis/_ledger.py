"""A ledger that keeps each run's entries on Redis."""

from __future__ import annotations

import json
from collections.abc import Sequence

from agent_adapter.authoring import checks_types
from agent_adapter.cost import Ledger, LedgerEntry, LedgerSink, PriceTable

from ._client import ClientSource, Script
from ._queued import QueuedStore, run_key

_SAVE = Script("""
for i = 2, #ARGV, 3 do
  local key = prefix .. 'run:' .. ARGV[i]
  redis.call('HSET', key, ARGV[i + 1], ARGV[i + 2])
  redis.call('PEXPIRE', key, ARGV[1])
end
""")
_READ = Script("return redis.call('HVALS', prefix .. 'run:' .. ARGV[1])")


@checks_types
class RedisLedger(QueuedStore[LedgerEntry], Ledger):
    """A `Ledger` that also writes each entry to Redis, from a thread of its own.

    `entries`, `total_usd` and `summary` never wait, and cover what this object recorded. The
    async `stored_entries` covers one run on every worker.

    Args:
        client_factory: A URL, or a function that makes a `redis.asyncio` client for each loop.
        prefix: Starts every key.
        ttl_s: How long a run is kept after its last entry.
        prices: The price table; `Prices.default()` if None.
        sinks: Each also gets every entry, priced.
        max_queued: With this many entries unwritten, newer ones are dropped with a warning.
    """

    def __init__(
        self,
        client_factory: ClientSource,
        *,
        prefix: str = "aa:ledger:",
        ttl_s: float = 7 * 86400,
        prices: PriceTable | None = None,
        sinks: Sequence[LedgerSink] = (),
        max_queued: int = 100_000,
    ) -> None:
        QueuedStore.__init__(self, client_factory, prefix, "ledger", ttl_s, max_queued)
        Ledger.__init__(self, prices=prices, sinks=[self._writer, *sinks])

    async def stored_entries(self, run_id: str, *, owner: str = "") -> list[LedgerEntry]:
        """What all workers recorded for one caller's run, oldest first.

        Args:
            run_id: The id of the run.
            owner: The caller, as `ToolContext.owner` names it.
        """
        await self._flushed()
        texts = await self._run(_READ, run_key(owner, run_id))
        entries = (LedgerEntry.model_validate(json.loads(text)) for text in texts)
        return sorted(entries, key=lambda entry: entry.ended_at)

    async def _save(self, batch: list[LedgerEntry]) -> None:
        fields: list[str] = []
        for entry in batch:
            name = json.dumps(entry.entry_id or entry.call_id)
            fields += run_key(entry.owner, entry.run_id), name, json.dumps(entry.model_dump())
        await self._run(_SAVE, self._ttl_ms, *fields)
