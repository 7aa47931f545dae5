"""One-use tokens: how a decision gets from a framework's gate to the executor.

A token never leaves the process, so nothing that a framework stores or a client sends is one.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agent_adapter import ToolCall, ToolContext, ToolResult, ToolSpec
from agent_adapter.approval import request_digest
from agent_adapter.authoring import reset_after_fork
from agent_adapter.errors import ApprovalAlreadyUsed, ApprovalDenied

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalDecision, ApprovalPort, ApprovalRequest
    from agent_adapter.exec import Admission

MAX_TOKENS = 10_000
UNNAMED_RUN = "agent_adapter_unnamed_run"
"""In the extras of a governed call whose run gets another id when a pause inside it ends."""
_Key = tuple[str, str, str, str]


class OneDecision:
    """A port that gives one decision, once, for one call: that of a request, or of a digest."""

    def __init__(self, request: ApprovalRequest | str, decision: ApprovalDecision) -> None:
        self._digest = request if isinstance(request, str) else request_digest(request)
        self._unused = [decision]
        self._taken: ApprovalDecision | None = None

    @property
    def is_used(self) -> bool:
        return not self._unused

    def lent(self) -> OneDecision:
        """The same decision for one delivery of the call, which can give back only what it took."""
        return copy(self)

    def give_back(self) -> None:
        """An outage or an interrupt stopped the call, so the decision is still to be used."""
        if self._taken is not None:
            self._unused.append(self._taken)

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        if (request.resume_data.get("made_as") or request_digest(request)) != self._digest:
            raise ApprovalDenied("the approval is for other arguments", tool=request.tool)
        try:
            self._taken = self._unused.pop()
        except IndexError:
            raise ApprovalAlreadyUsed(tool=request.tool) from None
        return self._taken


@dataclass(frozen=True, slots=True)
class HandedOn:
    """A decision that a governed tool has used, for one of our tools that it wraps."""

    call: ToolCall
    decision: ApprovalDecision
    port: ApprovalPort | None
    """The port that decided, if it was the executor's: only an executor with that one takes it."""
    unused: list[bool] = field(default_factory=lambda: [True])


handed_on: ContextVar[HandedOn | None] = ContextVar("agent_adapter.handed_on", default=None)


@dataclass(slots=True)
class Admitted:
    """A call of one of our tools, which a governed tool around it has admitted in its place."""

    admission: Admission
    spec: ToolSpec
    result: ToolResult | None = None


admitted: ContextVar[Admitted | None] = ContextVar("agent_adapter.admitted", default=None)


@dataclass(frozen=True, slots=True)
class Place:
    """Where a gate or a tool sees a call."""

    run_id: str
    is_named: bool
    """The host chose the run, so a call in another run that the host chose is not this one."""
    conversation: str
    """The framework's own run or thread, if it says."""
    turn: str
    """The model's reply that made the call, if the framework says."""

    def may_be(self, other: Place, *, stable_runs: bool) -> bool:
        """Whether nothing that both know tells them apart."""
        pairs = [(self.turn, other.turn)]
        if not (self.turn and other.turn):
            pairs.append((self.conversation, other.conversation))
        if any(mine and theirs and mine != theirs for mine, theirs in pairs):
            return False
        may_differ = not stable_runs and not (self.is_named and other.is_named)
        return self.run_id == other.run_id or may_differ


def place_of(host: ToolContext | None, native: ToolContext | None, turn: str) -> Place:
    native, named = native or ToolContext(), "" if host is None else host.run_id
    is_named = bool(named) and host is not None and UNNAMED_RUN not in host.extras
    return Place(named or native.run_id, is_named, native.run_id or native.thread_id, turn)


@dataclass(frozen=True, slots=True)
class Token:
    port: ApprovalPort | None
    """None for a call that the tool's rule let pass."""
    place: Place
    run_id: str
    """The run of the request."""
    turn: str
    """The request's `turn_digest`."""
    is_stored: bool = False
    is_asked: bool = True
    """False if the gate asked nothing: its port is for an approval that a policy or hook wants."""


class _Tokens:
    """The latest tokens. A used one stays, so that its call is not asked about afresh."""

    def _reset(self) -> None:
        # A forked child must not get a second use of the parent's decisions.
        self._lock = threading.Lock()
        self._by_call: OrderedDict[_Key, list[Token]] = OrderedDict()
        self._count = 0

    @property
    def has_any(self) -> bool:
        return bool(self._count)

    def issue(self, key: _Key, token: Token) -> None:
        """`key` is the owner, the call id, the call's digest and the integration."""
        with self._lock:
            earlier = self._by_call.pop(key, [])
            # Identical calls with no id each have a decision; one with an id has its latest.
            kept = [t for t in earlier if not key[1] or t.place != token.place]
            self._by_call[key] = [*kept, token]
            self._count += 1 + len(kept) - len(earlier)
            if self._count > MAX_TOKENS:
                oldest = next(iter(self._by_call))
                self._drop(oldest, self._by_call[oldest][0])

    def find(self, key: _Key, place: Place, *, stable_runs: bool) -> Token | None:
        """The latest token for this place. A call with no id takes the oldest, for good."""
        with self._lock:
            held = self._by_call.get(key, [])
            fitting = [t for t in held if place.may_be(t.place, stable_runs=stable_runs)]
            fitting = [t for t in fitting if t.place.turn == place.turn] or fitting
            fitting = [t for t in fitting if t.place.run_id == place.run_id] or fitting
            if not fitting or key[1]:
                return fitting[-1] if fitting else None
            self._drop(key, fitting[0])
            return fitting[0]

    def _drop(self, key: _Key, token: Token) -> None:
        self._count -= 1
        self._by_call[key].remove(token)
        if not self._by_call[key]:
            del self._by_call[key]


tokens = _Tokens()
reset_after_fork(tokens)
