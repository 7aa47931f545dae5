"""The journal of the step that a run is in: which calls started, and what has been worked out.

Running the step again, after a pause, a retry or a crash, repeats nothing that it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from agent_adapter._context import ToolContext
from agent_adapter._fields_of import fields_of
from agent_adapter._scope import Scope
from agent_adapter._stored_values import pack, unpack
from agent_adapter.approval._records import ApprovalRequest
from agent_adapter.approval._store import in_doubt
from agent_adapter.errors import AdapterError, ErrorInfo

from .._runs.callers import caller_of
from ._log import Entry as Entry
from ._log import RunLog


class Live:
    """A value that is still the object itself, and is packed only if it has to be stored."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class StepScope(Scope):
    """A piece of journalled work, such as a flow's node, with a context of its own.

    Args:
        id: The same each time that this piece of work runs.
        outer: The context that it runs in.
        is_retry: Whether it has run before and failed.
    """

    gives_ids = True
    is_closed = False

    def __init__(self, id: str, outer: ToolContext, *, is_retry: bool = False) -> None:
        around = outer.scope
        super().__init__(id, outer.run_id, around, around and around.journal)
        self.bridge, self.is_retry = around and around.bridge, is_retry
        self.reached: set[str] = set()
        """The ids of the calls that it has made this time."""
        self.stopped: list[AdapterError] = []
        """Its calls that parked or are in doubt, even if its code carried on."""
        self.ctx = ToolContext(
            outer.run_id,
            id,
            outer.state,
            outer.extras,
            outer.thread_id,
            outer.ledger,
            outer.cache,
            outer.sink,
            None,
            outer.user_id,
            principal=outer.principal,
            parent_call_id=outer.call_id,
            run=outer.run,
            store=outer.store,
            scope=self,
        )

    @property
    def has_ended(self) -> bool:
        outer = self.around and self.around.numbering
        return self.is_closed or (isinstance(outer, StepScope) and outer.has_ended)


class Journal:
    """The calls of a run's current step, so that a step which starts over does not repeat them.

    Args:
        log: Where they are written; None keeps them in memory alone.
        entries: What an earlier worker wrote.
    """

    def __init__(self, log: RunLog | None = None, entries: Iterable[Entry] = ()) -> None:
        self.log = log
        self.calls: dict[str, Entry] = {}
        self.memos: dict[str, Any] = {}
        self.running: set[Scope] = set()
        self.doubted: list[ApprovalRequest] = []
        self.reruns_in_doubt = False
        self.reruns_failed = False
        for entry in entries:
            self._apply(entry)
        self._unreached = dict.fromkeys(self.calls)

    @classmethod
    def of(cls, log: RunLog) -> Self:
        """Return the journal of a stored run.

        Args:
            log: The stored run.
        """
        journal = cls(log, log.entries)
        journal.reruns_failed = log.head.status == "failed"
        return journal

    @property
    def has_unreached(self) -> bool:
        return bool(self._unreached)

    def unreached(self) -> Iterator[Entry]:
        """The calls of the step's last run that this one has not come to."""
        return (self.calls[call_id] for call_id in self._unreached if call_id in self.calls)

    def reach(self, call_id: str) -> Entry | None:
        """Note that the step has come to a call again, and return what is known of it.

        Args:
            call_id: The id of the call.
        """
        self._unreached.pop(call_id, None)
        return self.calls.get(call_id)

    async def note(self, entry: Entry) -> None:
        """Keep a call's start or end; it is durable when this returns.

        Args:
            entry: JSON data about the call.
        """
        self._apply(entry)
        if self.log is not None:
            self.log.add(_stored(entry))
            await self.log.flush()

    def entries(self) -> list[Entry]:
        """All of it, as JSON from which another journal can be made."""
        memos = [
            {"memo": key, "value": _packed(value, fields_of)} for key, value in self.memos.items()
        ]
        return [*memos, *map(_stored, self.calls.values())]

    def end_step(self, entry: Entry | None = None) -> None:
        """Forget the step; `entry` holds what it came to.

        Args:
            entry: JSON data to add to the log, if the step made calls or remembered values.
        """
        if self.calls or self.memos:
            self.calls, self.memos = {}, {}
        self.reruns_in_doubt = self.reruns_failed = False
        if self.log is not None:
            self.log.add({"ends_step": True, **(entry or {})})

    def check(self) -> None:
        """Raise what must end the step, even if the code that met it carried on."""
        if self.log is not None and self.log.failure is not None:
            raise self.log.failure
        if self.doubted:
            raise in_doubt({request.call_id: request for request in self.doubted}.values())

    def require_all_reached(self, ctx: ToolContext) -> None:
        """Raise if a crash cut a call short, even one that the step no longer makes.

        Args:
            ctx: The run and the caller.
        """
        if self._unreached and not self.reruns_in_doubt:
            cut = [entry for entry in self.unreached() if not {"outcome", "is_safe"} & entry.keys()]
            if cut:
                raise in_doubt(request_of(entry, ctx) for entry in cut)
        self._unreached.clear()

    def remember(self, key: str, value: Any) -> None:
        """Keep `value`; it is written with the next call's start, or the step's end.

        Args:
            key: The name to recall it by.
            value: What must be the same when the step starts over.
        """
        self.memos[key] = Live(value)
        if self.log is not None:
            self.log.add({"memo": key, "value": pack(fields_of(value))})

    def recall(self, key: str) -> Any:
        """Return a value that was remembered.

        Args:
            key: The name that it was remembered by.
        """
        value = self.memos[key]
        return value.value if isinstance(value, Live) else unpack(value)

    def settle(
        self, call_id: str, value: Any, error: ErrorInfo | None, rerun: bool, decided_by: str
    ) -> None:
        """Queue a person's word on a call in doubt.

        Args:
            call_id: The id of the call.
            value: What the call gave.
            error: Why it failed, if it did.
            rerun: It had no effect, and is to run again.
            decided_by: Who decides, for the audit log.
        """
        assert self.log is not None
        outcome = (
            {"value": pack(value)} if error is None else {"error": error.model_dump(mode="json")}
        )
        change: Entry = {"forget": True} if rerun else {"outcome": outcome, "may_retry": False}
        self.log.add({"call": call_id, "settled_by": decided_by, **change})

    def _apply(self, entry: Entry) -> None:
        if "ends_step" in entry:
            self.calls, self.memos = {}, {}
        elif "memo" in entry:
            self.memos[entry["memo"]] = entry["value"]
        elif "forget" in entry:
            self.calls.pop(entry["call"], None)
        elif "tool" in entry:
            self.calls[entry["call"]] = entry
        elif entry.get("call") in self.calls:
            self.calls[entry["call"]] = self.calls[entry["call"]] | entry


def request_of(entry: Entry, ctx: ToolContext) -> ApprovalRequest:
    return ApprovalRequest(
        approval_id=entry.get("approval_id", ""),
        run_id=ctx.run_id,
        call_id=entry["call"],
        tool=entry["tool"],
        arguments=entry["arguments"],
        created_at=entry["at"],
        caller=caller_of(ctx),
        resume_data={"secrets": entry.get("secrets", [])},
    )


def _stored(entry: Entry) -> Entry:
    if "value" not in entry.get("outcome", ()):
        return entry
    return entry | {"outcome": {"value": _packed(entry["outcome"]["value"])}}


def _packed(value: Any, prepare: Callable[[Any], Any] = lambda value: value) -> Any:
    return pack(prepare(value.value)) if isinstance(value, Live) else value
