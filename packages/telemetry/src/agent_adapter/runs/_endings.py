"""How a run stands, and why, from the way in which its outermost calls ended."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ._files import RUN_FAILED, Line

_CONTAINERS = ("flow.", "loop.")
_SILENT_FOR_S = 900
_MAX_REASON_CHARS = 2000
_KINDS = {
    "internal-error": "it raised an exception, which the DEBUG log has",
    "tool-failed": "it raised an exception, which the DEBUG log has",
    "tool-error": "it reported an error",
    "tool-args-invalid": "its arguments were invalid",
    "approval-denied": "it was denied",
    "max_steps": "it reached its limit of steps with no answer",
    "error": "it ended with an error",
}


class _Open(NamedTuple):
    started: float
    is_outermost: bool
    is_chat: bool


@dataclass(slots=True)
class _Writer:
    """What one process has started. A flow or a loop has the id of what is around it, or none."""

    last: float = 0.0
    open: dict[str, list[_Open]] = field(default_factory=dict)
    cause: tuple[str, str] = ("", "")
    """The parent and the reason of the latest failure inside something that is still open."""


class Endings:
    def __init__(self) -> None:
        self._writers: dict[str, _Writer] = defaultdict(_Writer)
        self._asked: dict[str, None] = {}
        self._asking: dict[str, list[str]] = defaultdict(list)
        self._answered: set[str] = set()
        self._refused: dict[str, str] = {}
        self._ended = self._recovered = -1.0
        self._bad: dict[str, tuple[float, str]] = {}

    @property
    def waiting(self) -> list[str]:
        return [
            name for name in self._asked if not (name in self._answered or name in self._refused)
        ]

    def is_busy(self, segment: str) -> bool:
        return bool(self._writers[segment].open)

    def status(self, updated: float) -> str:
        if self.waiting:
            return "pending"
        if any(writer.open and writer.last >= self._ended for writer in self._writers.values()):
            return "running" if time.time() - updated < _SILENT_FOR_S else "interrupted"
        standing = [status for status, (ts, _) in self._bad.items() if ts > self._recovered]
        standing += ["denied"] * bool(self._refusal())
        return max(standing, key=("denied", "failed").index, default="ok")

    def reason(self, status: str) -> str:
        return (status == "denied" and self._refusal()) or self._bad.get(status, (0, ""))[1]

    def _refusal(self) -> str:
        """A denial that the run has not come back to, and so has not dealt with."""
        return next((why for name, why in self._refused.items() if name not in self._answered), "")

    def start(self, event: Line, segment: str) -> None:
        writer, own, parent = self._writers[segment], event["call_id"], event["parent_id"]
        around = writer.open.get("", ())
        if is_container := event["type"].startswith(_CONTAINERS):
            # Of loops with no id, only a chat's turn holds others: the rest run side by side.
            is_inside = own in writer.open if own else any(other.is_chat for other in around)
        else:
            is_inside = bool(around)
        is_outermost = not (is_inside or (parent and parent in writer.open))
        is_chat = is_container and event["data"].get("stage") == "chat"
        writer.last = event["ts"]
        writer.open.setdefault(own, []).append(_Open(writer.last, is_outermost, is_chat))

    def end(self, event: Line, segment: str, subject: str) -> None:
        writer, own, data, ts = self._writers[segment], event["call_id"], event["data"], event["ts"]
        stack = writer.open.get(own)
        began = stack.pop() if stack else _Open(ts, not writer.open, False)
        if not stack:
            writer.open.pop(own, None)
        writer.last, status = ts, data.get("status") or data.get("finish")
        status = "pending" if data.get("is_trial") else status
        if self._asking and status in ("ok", "error", "denied", "cancelled"):
            self._answered.update(self._asking.pop(own, ()))  # as for a question, or a stopped turn
        if began.is_outermost:
            self._ended = max(self._ended, ts)
        if status in ("pending", "paused"):
            return
        is_container = event["type"].startswith(_CONTAINERS)
        if event["type"].endswith(".error") or status in ("failed", "error", "max_steps", "denied"):
            parent, cause = writer.cause
            is_caused = cause and status != "max_steps" and (is_container or parent == own)
            reason = cause if is_caused else _reason(subject, data)
            if began.is_outermost:
                self._bad["denied" if status == "denied" else "failed"] = (ts, reason)
            writer.cause = ("", "") if began.is_outermost else (event["parent_id"], reason)
        elif began.is_outermost and is_container:
            # As after a recovery, it makes up for what failed before it began, not beside it.
            self._recovered, writer.cause = max(self._recovered, began.started), ("", "")
        elif event["type"] == "llm.finish" and writer.cause[0] == event["parent_id"]:
            writer.cause = ("", "")  # the model was told of that failure, and went on

    def note(self, event: Line, segment: str) -> None:
        kind, data, ts = event["type"], event["data"], event["ts"]
        name = str(data.get("approval_id"))
        if kind == "approval.requested":
            self._asked[name] = None
            self._asking[event["call_id"]].append(name)
        elif kind in ("approval.decided", "approval.settled"):
            self._answered.add(name)
        elif kind == "approval.stored" and data.get("approved") is False:
            self._refused[name] = f"{data.get('tool')}: {_KINDS['approval-denied']}"
        elif kind == "approval.expired":
            self._refused[name] = f"{data.get('tool')}: nobody decided in time"
        elif kind == RUN_FAILED:
            self._bad["failed"] = (ts, _reason("", data))
        elif kind == "agent.run" and data.get("status") == "error" and not self.is_busy(segment):
            # The outermost agent's guards and callbacks can end a run that its loop began well.
            known = self.reason(self.status(ts))
            is_vague = not known or known.endswith(_KINDS["error"])
            self._bad["failed"] = (ts, _reason(str(data.get("agent")), data) if is_vague else known)


def _reason(subject: str, data: Line) -> str:
    kind = str(data.get("error_kind") or data.get("status") or data.get("finish") or "error")
    said = str(data.get("message") or _KINDS.get(kind) or kind.replace("-", " "))
    return (said if not subject or repr(subject) in said else f"{subject}: {said}")[
        :_MAX_REASON_CHARS
    ]
