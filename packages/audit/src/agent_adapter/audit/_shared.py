"""A log in a state store, which replicas on different machines share."""

from __future__ import annotations

import math
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from agent_adapter import state as st
from agent_adapter.authoring import require_amount, reset_after_fork
from agent_adapter.runtime import LoopRunner

from ._chain import OPEN, SEAL, Chain
from ._entries import AuditEntry
from ._errors import AuditLogInvalid, AuditUnavailable
from ._signing import FORMAT, Key

LOG, HEAD, BATCH = st.Key("audit-log", "log"), "audit-chain", "audit-batch"
_BATCH_BYTES = 200_000
_TIMEOUT_S = 30.0
_CLOCK_SLACK_S = 60.0


class StateAuditStore:
    """Signed records in a state store. Each writer has a chain of its own there.

    Args:
        state: A file's path, a store's URL, or a store.
        key: At least 16 bytes; by default, those in `AA_AUDIT_KEY`.
        keep_days: Older records expire. By default they are kept for good.

    Raises:
        AuditLogInvalid: The store has a log that was signed with another key.
    """

    def __init__(
        self, state: st.StateLike, *, key: str | bytes | None = None, keep_days: float | None = None
    ) -> None:
        self._key, self._state = Key(key), st.open_state(state)
        self._keep_s = None if keep_days is None else require_amount("keep_days", keep_days) * 86400
        # Started now, so that at exit it stops only after the sink that still needs it.
        self._loop = LoopRunner(name="aa-audit-store")
        with st.failing_closed("the audit log's store"), ExitStack() as on_failure:
            on_failure.enter_context(self._loop)
            self._log_id = self._loop.run(self._join_log, timeout=_TIMEOUT_S)
            on_failure.pop_all()
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock, self._is_batching = threading.RLock(), False
        self._begin_chain()

    def write(self, entry: AuditEntry, /) -> None:
        with self._lock:
            if self._size >= _BATCH_BYTES or self._sending:
                self._send()
            if self._chain.seq < 0:
                self._chain.add(OPEN, self._take, key_id=self._key.id)
            self._chain.add_entry(entry, self._take, **self._link())
            if not self._is_batching:
                self._send()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """One commit for all the entries that are written inside the block."""
        with self._lock:
            self._send()
            self._is_batching = True
            try:
                yield
            finally:
                self._is_batching = False
            self._send()

    def digest(self, text: str, /) -> str:
        return self._key.digest(text)

    def close(self) -> None:
        with self._lock, self._loop:
            self._send()
            if self._chain.seq >= 0:
                self._chain.add(SEAL, self._take, **self._link())
                self._send()
                self._begin_chain()

    def _begin_chain(self) -> None:
        self._chain = Chain(self._key, self._log_id, f"s{secrets.token_hex(8)}")
        self._lines: list[str] = []
        self._sending: list[st.Put] = []
        self._size, self._sent_at = 0, 0.0
        self._head_version = st.ABSENT

    def _link(self) -> dict[str, float]:
        """A batch's first record says, signed, when all that came before it may have expired."""
        is_first = not self._lines and self._keep_s is not None
        return {"earlier_until": self._sent_at + (self._keep_s or 0)} if is_first else {}

    def _take(self, line: bytes) -> None:
        self._lines.append(line.decode())
        self._size += len(line)

    def _send(self) -> None:
        if self._lines and not self._sending:
            self._sending = self._writes()
        if self._sending:  # the same writes each time, since a commit that failed may have arrived
            self._loop.run(self._commit, timeout=_TIMEOUT_S)
            self._lines, self._sending, self._size = [], [], 0

    def _writes(self) -> list[st.Put]:
        chain, self._sent_at = self._chain, time.time()
        first = chain.seq - len(self._lines) + 1
        fields = {"v": FORMAT, "type": "head", "log": chain.log_id, "chain": chain.name}
        head, _ = self._key.sign(fields | {"seq": chain.seq, "last": chain.mac})
        batch_key, order = st.Key(BATCH, f"{chain.name}.{first}"), f"{first:018d}"
        return [
            st.Put(batch_key, self._lines, labels=(chain.name,), order=order, ttl=self._keep_s),
            st.Put(st.Key(HEAD, chain.name), head.decode(), self._head_version, ttl=self._keep_s),
        ]

    async def _commit(self) -> None:
        batch, head = self._sending
        if not await self._state.commit(self._sending):
            stored, known = await self._state.get([batch.key, head.key])
            if st.version_of(stored) != batch.version:  # the head has expired, or was deleted
                self._sending[1] = head = replace(head, expect=st.version_of(known))
                if not await self._state.commit(self._sending):
                    raise AuditUnavailable("another writer has changed this process's chain")
        self._head_version = head.version

    async def _join_log(self) -> str:
        def plan(record: st.Record | None) -> tuple[list[st.Write], dict[str, Any]]:
            body = {"v": FORMAT, "id": secrets.token_hex(16), "key_id": self._key.id}
            return ([], record.body) if record else ([st.Put(LOG, body)], body)

        return checked_log(await st.update(self._state, [LOG], plan), self._key)


def checked_log(body: dict[str, Any], key: Key) -> str:
    """The log's id, if this release and this key can use it."""
    if body["v"] != FORMAT:
        raise AuditLogInvalid(
            f"the log has format {body['v']!r}, and this release reads format {FORMAT}: "
            "upgrade Agent Adapter"
        )
    if body["key_id"] != key.id:
        raise AuditLogInvalid("the log was signed with another key: give every replica the same")
    return str(body["id"])


def has_outlived_the_rest(record: Mapping[str, Any]) -> bool:
    """Whether all that came before this signed record in its chain may have expired."""
    return bool(record.get("earlier_until", math.inf) <= time.time() + _CLOCK_SLACK_S)
