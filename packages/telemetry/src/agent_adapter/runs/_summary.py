"""What a list of runs shows of each, kept up as its events are read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ._endings import Endings
from ._files import Line, number

_FAMILIES = ("tool", "llm", "node", "flow", "loop", "span")
_MAX_NAMES = 200


@dataclass(slots=True)
class RunSummary:
    """A run's totals."""

    key: str
    """The run's name in its folder."""
    run_id: str
    """The id of the run."""
    owner: str = ""
    """The caller, as `ToolContext.owner` names it."""
    source: str = ""
    """What made the run."""
    capture_content: bool = False
    """Whether arguments, results and replies are kept too."""
    name: str = ""
    """What the viewer calls it."""
    started: float = 0.0
    """When its first event happened, in seconds since 1970."""
    updated: float = 0.0
    """When its last event happened."""
    events: int = 0
    """How many events it has."""
    skipped: int = 0
    """Its lines that were torn, or were no events."""
    calls: int = 0
    """How many tool and model calls it made."""
    tokens: float = 0
    """How many tokens its model calls used."""
    cost_usd: float = 0.0
    """What its priced calls cost."""
    unpriced: int = 0
    """How many of its model calls have no price."""
    names: set[str] = field(default_factory=set)
    """Its tools, models, flows and nodes."""
    tags: tuple[str, ...] = ()
    """The tags that it was given."""
    shadowed: Counter[tuple[str, str]] = field(default_factory=Counter)
    """A shadow rule and its decision -> for how many calls it would have come to that."""
    _endings: Endings = field(default_factory=Endings, repr=False)

    @property
    def status(self) -> str:
        """running, interrupted, pending, failed, denied or ok."""
        return self._endings.status(self.updated)

    @property
    def failure(self) -> str:
        """Why it failed or was denied; an error's own message is there only with content."""
        return self._endings.reason(self.status)

    @property
    def waiting(self) -> list[str]:
        """The ids of the requests that it has parked, and has not come back to."""
        return self._endings.waiting

    def take(self, event: Line, segment: str) -> None:
        """Count one more event.

        Args:
            event: A line of a run file.
            segment: The file that it is in.
        """
        (family, _, step), data, ts = event["type"].partition("."), event["data"], event["ts"]
        subject = next((str(data[k])[:200] for k in _SUBJECTS if data.get(k)), "")
        if not self.events or ts < self.started or not self.name:
            self.name = subject or self.name
        self.started = min(self.started, ts) if self.events else ts
        self.events, self.updated = self.events + 1, max(self.updated, ts)
        if event["type"] == "policy.decided" and data.get("shadow"):
            self.shadowed[str(data.get("rule"))[:200], str(data.get("decision"))] += 1
        if event["type"] == "agent.run" and not self._endings.is_busy(segment):
            self.name = str(data.get("agent") or self.name)[:200]
        if family not in _FAMILIES or step not in ("start", "finish", "error"):
            return self._endings.note(event, segment)
        if step == "start":
            self._endings.start(event, segment)
            self.calls += family in ("tool", "llm")
            if len(self.names) < _MAX_NAMES:
                self.names.add(subject)
            return None
        cost = number(data.get("cost_usd"))
        self.cost_usd += cost or 0.0
        self.unpriced += family == "llm" and step == "finish" and cost is None
        if isinstance(usage := data.get("usage"), dict):
            self.tokens += sum(number(usage.get(part)) or 0 for part in _TOKENS)
        return self._endings.end(event, segment, subject)


_SUBJECTS = ("name", "tool", "node", "flow", "model", "stage")
_TOKENS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
