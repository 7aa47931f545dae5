"""The sink that turns events into spans and metrics."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any

from opentelemetry import metrics, trace

from agent_adapter import Event, __version__
from agent_adapter.authoring import checks_types, require_methods, reset_after_fork

from . import _conventions, _current
from ._conventions import ERROR_TYPE, LABELS, OPERATION, TOKENS

MAX_OPEN_SPANS = 10_000
_Key = tuple[str, str, str, str]


@dataclass(slots=True)
class _Open:
    span: trace.Span
    attributes: dict[str, Any]
    started_at: float
    frame: _current.Frame | None


@checks_types
class OTelSink:
    """An `EventSink` that makes a span of each tool call, model call, loop, flow and node.

    A span is a child of the caller's current span, and the parent of those made inside it.

    Args:
        tracer_provider: By default, the global one.
        meter_provider: By default, the global one.
        capture_content: Also record arguments, results, replies and the reasons of refusals.
        instrumentation_name: The scope of the spans and metrics.
    """

    def __init__(
        self,
        *,
        tracer_provider: Any | None = None,
        meter_provider: Any | None = None,
        capture_content: bool = False,
        instrumentation_name: str = "agent_adapter",
    ) -> None:
        require_methods("tracer_provider", tracer_provider, "get_tracer")
        require_methods("meter_provider", meter_provider, "get_meter")
        self._tracer = trace.get_tracer(instrumentation_name, __version__, tracer_provider)
        meter = metrics.get_meter(instrumentation_name, __version__, meter_provider)
        self._duration = meter.create_histogram(
            "gen_ai.client.operation.duration",
            unit="s",
            explicit_bucket_boundaries_advisory=_conventions.DURATION_BOUNDS,
        )
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage",
            unit="{token}",
            explicit_bucket_boundaries_advisory=_conventions.TOKEN_BOUNDS,
        )
        self._cost = meter.create_counter("agent_adapter.cost", unit="USD")
        self._captures = capture_content
        reset_after_fork(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[_Key, list[_Open]] = {}

    def emit(self, event: Event, /) -> None:
        family, _, step = event.type.partition(".")
        key = (family, event.owner, event.run_id, event.call_id)
        if family in _conventions.FAMILIES and step == "start":
            self._start(key, event)
        elif family in _conventions.FAMILIES and step in ("finish", "error"):
            self._end(key, event)
        else:
            details = _conventions.details(event.data, self._captures)
            self._span_of(event).add_event(event.type, details, _nanoseconds(event.ts))

    def _start(self, key: _Key, event: Event) -> None:
        name, attributes = _conventions.opening(key[0], event)
        is_model = key[0] == "llm"
        span = self._tracer.start_span(
            name,
            kind=trace.SpanKind.CLIENT if is_model else trace.SpanKind.INTERNAL,
            attributes=attributes | (_conventions.content(event.data) if self._captures else {}),
            start_time=_nanoseconds(event.ts),
        )
        # A model's stream yields to its reader, whose own spans are no children of it.
        opened = _Open(span, attributes, event.ts, None if is_model else _current.enter(span))
        with self._lock:
            self._open.setdefault(key, []).append(opened)
            is_full = len(self._open) > MAX_OPEN_SPANS
            abandoned = self._open.pop(next(iter(self._open))) if is_full else []
        for old in abandoned:
            old.span.end()
            if old.frame is not None:
                old.frame.has_ended = True

    def _end(self, key: _Key, event: Event) -> None:
        with self._lock:
            if not (candidates := self._open.get(key)):
                return
            # Loops that run side by side in one run have the same ids.
            spans, current = [opened.span for opened in candidates], trace.get_current_span()
            opened = candidates.pop(spans.index(current) if current in spans else -1)
            if not candidates:
                del self._open[key]
        if opened.frame is not None:
            _current.leave(opened.frame)
        outcome = _conventions.closing(event)
        opened.span.set_attributes(outcome)
        if self._captures:
            opened.span.set_attributes(_conventions.content(event.data))
        if ERROR_TYPE in outcome:
            opened.span.set_status(trace.StatusCode.ERROR, outcome[ERROR_TYPE])
        opened.span.end(_nanoseconds(event.ts))
        if OPERATION in opened.attributes:
            self._measure(opened.attributes | outcome, max(0.0, event.ts - opened.started_at))

    def _measure(self, attributes: dict[str, Any], seconds: float) -> None:
        labels = {name: attributes[name] for name in LABELS if name in attributes}
        self._duration.record(seconds, labels)
        if cost := attributes.get("agent_adapter.cost_usd"):
            self._cost.add(cost, labels)
        for kind, name in TOKENS.items():
            if name in attributes and not attributes.get("agent_adapter.cached"):
                self._tokens.record(attributes[name], labels | {"gen_ai.token.type": kind})

    def _span_of(self, event: Event) -> trace.Span:
        with self._lock:
            for family in ("llm", "tool", "node"):
                if opened := self._open.get((family, event.owner, event.run_id, event.call_id)):
                    return opened[-1].span
        return trace.get_current_span()


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
