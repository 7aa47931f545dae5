"""The approvals inbox."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import agent_adapter as aa
from agent_adapter import AdapterError, Principal
from agent_adapter.approval import ApprovalRecord, ApprovalStore, StateApprovalStore
from agent_adapter.errors import ConfigError
from agent_adapter.inbox import DecisionBody, state_of
from agent_adapter.runtime import LoopRunner
from agent_adapter.state import StateStore, failing_closed

from ._reviewing import LocalInbox, as_reviewer


class ApprovalDesk:
    """Shows and decides the parked calls of a store. It never runs one.

    Args:
        path: A SQLite file, a store's URL, a state store or an approval store.
        reviewer: The name that decisions are stored under, or a `Principal` with `groups`.
        executor: Checks edits of its tools. Any other must keep each argument's name and type.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | StateStore | ApprovalStore,
        reviewer: str | Principal,
        *,
        executor: aa.Executor | None = None,
    ) -> None:
        if isinstance(path, str | os.PathLike):
            require_existing(path)
            path = aa.open_store(path, "approvals")
        elif isinstance(path, StateStore):
            path = StateApprovalStore(path)
        self._store, self.reviewer = path, as_reviewer(reviewer)
        port = aa.DeferredApproval(path)
        base = executor or aa.Executor(aa.Registry())
        # An executor that parks its calls here knows best where its other records are.
        is_its_own = getattr(base.approval, "store", None) is path
        state = path.state if isinstance(path, StateApprovalStore) and not is_its_own else None
        self._inbox = LocalInbox(base.derive(approval=port, state=state))
        self._inbox.host = self.reviewer
        self._loop = LoopRunner(name="agent_adapter-desk")

    def answer(
        self, who: Principal, method: str, path: list[str], query: Mapping[str, str], body: bytes
    ) -> Any:
        """The JSON of one of the inbox's routes.

        Args:
            who: The person who sent the request.
            method: The request's HTTP method.
            path: The parts of its path.
            query: The parameters of its URL.
            body: Its bytes.
        """
        return self._loop.run(self._inbox.answer(who, method, path, query, body))

    def inbox(self) -> dict[str, Any]:
        """The first page of the calls that wait, of those in doubt and of the latest decided."""
        orders = {"pending": "oldest", "in_doubt": "oldest", "decided": "newest"}
        pages = {}
        for status, order in orders.items():
            listing = self._inbox.listing(self.reviewer, {"status": status, "order": order})
            pages[status] = self._loop.run(listing)["approvals"]
        return pages

    def states(self, approval_ids: Iterable[str]) -> dict[str, str]:
        """How far each of these calls has come. One that is not in the store is left out.

        Args:
            approval_ids: The ids of their requests.
        """

        async def read() -> dict[str, str]:
            found = {}
            for name in approval_ids:
                with suppress(AdapterError), failing_closed():
                    found[name] = state_of(await self._store.get(name))
            return found

        return self._loop.run(read())

    def decide(
        self,
        approval_id: str,
        approved: bool,
        *,
        edited_args: dict[str, Any] | None = None,
        reason: str = "",
    ) -> ApprovalRecord:
        """Store a decision; the call runs when its worker or its caller comes back to it.

        Args:
            approval_id: The id of the request for approval.
            approved: Whether the call may run.
            edited_args: Replaces all of its arguments.
            reason: Why.
        """
        body = DecisionBody(approved=approved, edited_args=edited_args, reason=reason)
        self._loop.run(self._inbox.decide(self.reviewer, approval_id, body))
        return self._loop.run(self._store.get(approval_id))

    def close(self) -> None:
        """Stop the desk's thread."""
        self._loop.stop()


def require_existing(store: str | os.PathLike[str]) -> None:
    """Opening would create the file, and a mistyped path would look like an empty inbox."""
    file = os.fspath(store).removeprefix("sqlite:///")
    if "://" not in file and not Path(file).expanduser().is_file():
        raise ConfigError("the approvals are at no such file or URL: name the executor's store")
