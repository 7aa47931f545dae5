"""One-use tokens: how a decision gets from a framework's gate to the executor.

A token never leaves the process, so nothing that a framework stores or a client sends is one.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_adapter.approval import request_digest
from agent_adapter.authoring import reset_after_fork
from agent_adapter.errors import ApprovalAlreadyUsed, ApprovalDenied

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalDecision, ApprovalPort, ApprovalRequest

MAX_TOKENS = 10_000
_Key = tuple[str, str, str, str]


class OneDecision:
    """A port that gives one decision, once, for one call."""

    def __init__(self, request: ApprovalRequest, decision: ApprovalDecision) -> None:
        self._digest = request_digest(request)
        self._unused = [decision]

    async def request(self, request: ApprovalRequest) -> ApprovalDecision:
        if (request.resume_data.get("made_as") or request_digest(request)) != self._digest:
            raise ApprovalDenied("the approval is for other arguments", tool=request.tool)
        try:
            return self._unused.pop()
        except IndexError:
            raise ApprovalAlreadyUsed(tool=request.tool) from None


@dataclass(frozen=True, slots=True)
class Token:
    port: ApprovalPort
    run_id: str
    is_stored: bool
    is_named: bool
    """The host chose the run, so a call in another run that the host chose cannot use this."""


class _Tokens:
    """The latest tokens. A used one stays, so that its call is not asked about afresh."""

    def _reset(self) -> None:
        # A forked child must not get a second use of the parent's decisions.
        self._lock = threading.Lock()
        self._by_call: OrderedDict[_Key, dict[str, list[Token]]] = OrderedDict()
        self._count = 0

    def issue(self, key: _Key, token: Token) -> None:
        """`key` is the owner, the call id, the call's digest and the integration."""
        with self._lock:
            by_run = self._by_call.setdefault(key, {})
            self._by_call.move_to_end(key)
            earlier = by_run.pop(token.run_id, [])
            # Identical calls with no id each have a decision; one with an id has its latest.
            kept = [] if key[1] else earlier
            by_run[token.run_id] = [*kept, token]
            self._count += 1 + len(kept) - len(earlier)
            while self._count > MAX_TOKENS:
                self._count -= sum(map(len, self._by_call.popitem(last=False)[1].values()))

    def find(self, key: _Key, run_id: str, *, may_adopt: bool, is_named: bool) -> Token | None:
        """The token of this run; with `may_adopt`, else the latest that names no other run."""
        with self._lock:
            by_run = self._by_call.get(key, {})
            tokens = by_run.get(run_id)
            if not tokens and may_adopt:
                others = (t for t in reversed(by_run.values()) if t)
                tokens = next((t for t in others if not (is_named and t[0].is_named)), None)
            if not tokens or key[1]:
                return tokens[0] if tokens else None
            self._count -= 1
            token = tokens.pop(0)
            if not tokens:
                del by_run[token.run_id]
            if not by_run:
                del self._by_call[key]
            return token


tokens = _Tokens()
reset_after_fork(tokens)
