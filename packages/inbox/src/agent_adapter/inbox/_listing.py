"""One page of the records that match a query."""

from __future__ import annotations

import json
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Self

from agent_adapter import Executor
from agent_adapter.approval import ApprovalRecord, ApprovalStatus, ApprovalStore
from agent_adapter.integrations.base.serving import (
    ID_PATTERN,
    RequestInvalid,
    choice,
    matching,
    whole_number,
)

from ._shelves import Placed, newest_first, oldest_first, shelf_in, shelf_of
from ._views import final_arguments, requested_by, state_of

_STORED: dict[str, tuple[ApprovalStatus, ...]] = {
    "pending": ("pending",),
    "approved": ("approved",),
    "denied": ("denied",),
    "decided": ("approved", "denied"),
}
STATUSES = (*_STORED, "in_doubt")
MAX_LISTED = 1000
MAX_SEARCHED = 2000
"""A search gives what it has after this many records, with the place from which to go on."""
_MAX_QUERY_CHARS = 200
_CLOCK_SKEW_S = 86400


@dataclass(frozen=True)
class Query:
    status: str
    limit: int
    run_id: str | None
    after: int | None
    is_newest_first: bool
    is_brief: bool
    words: tuple[str, ...]
    filters: Mapping[str, str]

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        run_id, after, words = given.get("run_id"), given.get("after"), given.get("q", "")
        if len(words) > _MAX_QUERY_CHARS:
            raise RequestInvalid(("q", f"must be at most {_MAX_QUERY_CHARS} characters"))
        order = choice("order", given.get("order", "oldest"), "oldest", "newest")
        return cls(
            status=choice("status", given.get("status", "pending"), *STATUSES),
            limit=whole_number("limit", given.get("limit", "100"), 1, MAX_LISTED),
            run_id=None if run_id is None else matching("run_id", run_id, ID_PATTERN),
            after=None if after is None else int(matching("after", after, "^[0-9]{1,22}$")),
            is_newest_first=order == "newest",
            is_brief=choice("brief", given.get("brief", "false"), "true", "false") == "true",
            words=tuple(words.casefold().split()),
            filters={name: given[name] for name in ("tool", "caller", "state") if given.get(name)},
        )

    async def records(
        self, executor: Executor, store: ApprovalStore | None, owner: str | None
    ) -> AsyncIterator[Placed]:
        if self.status == "in_doubt":
            doubted = await executor.in_doubt()
            shelf = shelf_of(r for r in doubted if self.run_id in (None, r.request.run_id))
        elif store is None:
            return
        else:
            shelf = await shelf_in(store, _STORED[self.status], owner, self.run_id)
        if self.is_newest_first:
            end = int(time.time() + _CLOCK_SKEW_S) * 10**12 if self.after is None else self.after
            records = newest_first(shelf, end)
        else:
            records = oldest_first(shelf, self.after)
        async for placed in records:
            yield placed

    def matches(self, record: ApprovalRecord) -> bool:
        """Only what a reviewer is shown is searched, so a search cannot guess at a secret."""
        request, decision = record.request, record.decision
        own = {"tool": request.tool, "caller": requested_by(record), "state": state_of(record)}
        if not self.filters.items() <= own.items():
            return False
        if not self.words:
            return True
        texts = [request.tool, own["caller"], request.hint, request.run_id, request.approval_id]
        texts += [json.dumps(final_arguments(record), ensure_ascii=False)]
        texts += [decision.decided_by, decision.reason] if decision else []
        text = "\n".join(texts).casefold()
        return all(word in text for word in self.words)

    @property
    def is_search(self) -> bool:
        return bool(self.words or self.filters)
