"""Who the log's digests stand for. It is kept apart, so that erasing a caller breaks no chain."""

from __future__ import annotations

import time
from collections import OrderedDict
from collections.abc import Sequence
from urllib.parse import unquote

from agent_adapter import state as st
from agent_adapter.tracing import EventType

from ._entries import AuditEntry

_KIND = "audit-name"
_MOST_KNOWN, _TRUSTED_S = 10_000, 3600.0


class CallerNames:
    """A feed that keeps each caller's name in a state store, for `search(names=)`.

    Args:
        state: A file's path, a store's URL, or a store. `erase_caller` takes the name out of it.
    """

    def __init__(self, state: st.StateLike) -> None:
        self._state = st.open_state(state)
        self._known: OrderedDict[str, float] = OrderedDict()

    async def send(self, entries: Sequence[AuditEntry]) -> None:
        for entry in entries:
            digest = entry.data.get("caller", "")
            is_known = time.monotonic() < self._known.get(digest, -1)
            if entry.owner and not is_known and entry.action != EventType.CALLER_ERASED:
                await self._state.commit([st.Put(st.Key(_KIND, digest), None, owner=entry.owner)])
                self._known[digest] = time.monotonic() + _TRUSTED_S
                if len(self._known) > _MOST_KNOWN:
                    self._known.popitem(last=False)


async def name_of(state: st.StateStore, digest: str) -> str:
    with st.failing_closed():
        (record,) = await state.get([st.Key(_KIND, digest)])
    return readable(record.owner) if record else ""


def readable(owner: str) -> str:
    """A `ToolContext.owner` as a person would write it."""
    if not owner.startswith("principal:"):
        return owner.removeprefix("user:")
    principal, _, user = owner.removeprefix("principal:").partition("/")
    return " through ".join(
        dict.fromkeys(filter(None, [user.removeprefix("user:"), unquote(principal)]))
    )
