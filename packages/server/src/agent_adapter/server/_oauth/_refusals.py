"""Logins that fail: what the client is told, and what the audit log is told."""

from __future__ import annotations

import threading
import time
from collections import Counter

from agent_adapter import Principal, ToolContext
from agent_adapter.authoring import reset_after_fork
from agent_adapter.errors import AuthError
from agent_adapter.tracing import Event, EventSink, EventType, emit

_EVERY_S = 60.0
_MOST_AT_ONCE = 20
_MOST_CALLERS = 1000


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
    """Anyone can fail to log in, and calls wait for the audit log, so a flood is only counted.

    Strangers share one allowance. A caller whose signature held has their own, which no flood uses.
    """

    def __init__(self, sink: EventSink | None) -> None:
        self._sink = sink
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._whole_at: dict[str, float] = {}  # when each caller's allowance is whole again
        self._untold: Counter[tuple[str, str]] = Counter()

    def note(self, refusal: LoginRefused, client: str | None) -> None:
        if not refusal.reason:
            return
        with self._lock:
            caller = self._counted_as(refusal.caller, now := time.monotonic())
            whole_at = max(self._whole_at.get(caller, now), now) + _EVERY_S
            if whole_at - now > _MOST_AT_ONCE * _EVERY_S:
                if not self._untold:
                    timer = threading.Timer(_EVERY_S, self.flush)
                    timer.daemon = True
                    timer.start()
                self._untold[caller, refusal.reason] += 1
                return
            self._whole_at[caller] = whole_at
        # Behind a proxy, the address comes from a header.
        self._tell(refusal.caller, reason=refusal.reason, count=1, client=client and client[:64])

    def flush(self) -> None:
        with self._lock:
            untold, self._untold = self._untold, Counter()
        for (caller, reason), count in untold.items():
            self._tell(caller, reason=reason, count=count)

    def _counted_as(self, caller: str, now: float) -> str:
        if caller and caller not in self._whole_at and len(self._whole_at) >= _MOST_CALLERS:
            self._whole_at = {name: at for name, at in self._whole_at.items() if at > now}
            return caller if len(self._whole_at) < _MOST_CALLERS else ""
        return caller

    def _tell(self, caller: str, **facts: object) -> None:
        owner = caller and ToolContext(principal=Principal(caller)).owner
        emit(self._sink, Event(EventType.LOGIN_FAILED, data=facts, owner=owner))
