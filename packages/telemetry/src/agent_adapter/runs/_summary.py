"""What a list of runs shows of each, kept up as its events are read."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field

from ._files import Line, number

_FAMILIES = ("tool", "llm", "node", "flow", "loop", "span")
_SILENT_FOR_S = 900
_MAX_NAMES = 200


@dataclass(slots=True)
class RunSummary:
    """A run's totals. `cost_usd` is of its priced calls; `unpriced` counts other model calls."""

    key: str
    run_id: str
    owner: str = ""
    source: str = ""
    capture_content: bool = False
    name: str = ""
    started: float = 0.0
    updated: float = 0.0
    events: int = 0
    skipped: int = 0
    """Its lines that were torn, or were no events."""
    calls: int = 0
    tokens: float = 0
    cost_usd: float = 0.0
    unpriced: int = 0
    names: set[str] = field(default_factory=set)
    """Its tools, models, flows and nodes."""
    tags: tuple[str, ...] = ()
    shadowed: Counter[tuple[str, str]] = field(default_factory=Counter)
    """A shadow rule and its decision -> for how many calls it would have come to that."""
    _open: dict[str, tuple[float, int]] = field(default_factory=dict, repr=False)
    _approvals: dict[str, bool] = field(default_factory=dict, repr=False)
    _ended: dict[str, float] = field(default_factory=dict, repr=False)

    @property
    def status(self) -> str:
        """running, interrupted, pending, failed, denied or ok."""
        ended = max(self._ended.values(), default=0.0)
        if any(depth > 0 and last >= ended for last, depth in self._open.values()):
            is_recent = time.time() - self.updated < _SILENT_FOR_S
            is_asking = not all(self._approvals.values())
            return "pending" if is_asking else "running" if is_recent else "interrupted"
        if not all(self._approvals.values()):
            return "pending"
        # A flow or a loop that ends well later, as after a recovery, makes up for a failure.
        since = self._ended.get("recovered", -1.0)
        return next((s for s in ("failed", "denied") if self._ended.get(s, -2.0) > since), "ok")

    def take(self, event: Line, segment: str) -> None:
        (family, _, step), data, ts = event["type"].partition("."), event["data"], event["ts"]
        subject = next((str(data[k])[:200] for k in _SUBJECTS if data.get(k)), "")
        if not self.events or ts < self.started or not self.name:
            self.name = subject or self.name
        self.started = min(self.started, ts) if self.events else ts
        self.events, self.updated = self.events + 1, max(self.updated, ts)
        if family == "approval":
            name = str(data.get("approval_id"))
            self._approvals[name] = self._approvals.get(name, False) or step != "requested"
        if event["type"] == "policy.decided" and data.get("shadow"):
            self.shadowed[str(data.get("rule"))[:200], str(data.get("decision"))] += 1
        if event["type"] == "agent.run" and self._open.get(segment, (0, 0))[1] <= 0:
            # The outermost agent's guards and callbacks can end a run that its loop began well.
            self.name = str(data.get("agent") or self.name)[:200]
            if data.get("status") == "error":
                self._ended["failed"] = ts
                self._ended.pop("recovered", None)
        if family not in _FAMILIES or step not in ("start", "finish", "error"):
            return
        depth = self._open.get(segment, (0, 0))[1] + (1 if step == "start" else -1)
        self._open[segment] = (ts, max(depth, 0))
        if step == "start":
            self.calls += family in ("tool", "llm")
            if len(self.names) < _MAX_NAMES:
                self.names.add(subject)
            return
        cost = number(data.get("cost_usd"))
        self.cost_usd += cost or 0.0
        self.unpriced += family == "llm" and step == "finish" and cost is None
        if isinstance(usage := data.get("usage"), dict):
            self.tokens += sum(number(usage.get(part)) or 0 for part in _TOKENS)
        if depth <= 0:
            outcome = _outcome(family, step, data.get("status") or data.get("finish"))
            self._ended[outcome] = max(ts, self._ended.get(outcome, 0.0))


_SUBJECTS = ("name", "tool", "node", "flow", "model", "stage")
_TOKENS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


def _outcome(family: str, step: str, status: object) -> str:
    if status in ("pending", "paused", "denied"):
        return "denied" if status == "denied" else "ok"
    if step == "error" or status in ("failed", "error", "max_steps"):
        return "failed"
    return "recovered" if family in ("flow", "loop") else "ok"
