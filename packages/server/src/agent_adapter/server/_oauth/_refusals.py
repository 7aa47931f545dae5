"""Logins that fail: what the client is told, and what the audit log is told."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import reset_after_fork
from agent_adapter.errors import AuthError
from agent_adapter.tracing import Event, EventSink, EventType, emit

_WINDOW_S = 10.0
_MOST_IN_WINDOW = 20


class LoginRefused(AuthError):
    """A request has no login that will do. The message never repeats the token."""

    def __init__(self, reason: str, message: str, *, caller: str = "", status: int = 401) -> None:
        super().__init__(message)
        self.kind = "unauthorized" if status == 401 else "forbidden"
        self.reason = reason
        """Empty when the request did not try to log in, as every client's first does not."""
        self.caller = caller
        """Whose token it was, if its signature held."""
        self.challenge = ""


class FailedLogins:
    """Anyone can fail to log in, and calls wait for the audit log, so a flood is only counted."""

    def __init__(self, sink: EventSink | None) -> None:
        self._sink = sink
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._window_ends, self._told = -math.inf, 0
        self._untold: Counter[str] = Counter()

    def note(self, refusal: LoginRefused, client: str | None) -> None:
        if not refusal.reason:
            return
        with self._lock:
            if (now := time.monotonic()) >= self._window_ends:
                self._window_ends, self._told = now + _WINDOW_S, 0
            if self._told == _MOST_IN_WINDOW:
                if not self._untold:
                    timer = threading.Timer(self._window_ends - now, self.flush)
                    timer.daemon = True
                    timer.start()
                self._untold[refusal.reason] += 1
                return
            self._told += 1
        owner = refusal.caller and ToolContext(principal=Principal(refusal.caller)).owner
        # Behind a proxy, the address comes from a header.
        facts = {"reason": refusal.reason, "count": 1, "client": client and client[:64]}
        emit(self._sink, Event(EventType.LOGIN_FAILED, data=facts, owner=owner))

    def flush(self) -> None:
        with self._lock:
            untold, self._untold = self._untold, Counter()
        for reason, count in untold.items():
            emit(self._sink, Event(EventType.LOGIN_FAILED, data={"reason": reason, "count": count}))
