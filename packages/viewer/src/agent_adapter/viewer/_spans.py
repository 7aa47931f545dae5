"""Events as the bars of a timeline."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Span = dict[str, Any]
_SUBJECTS = {"tool": "tool", "llm": "model", "node": "node", "flow": "flow", "loop": "stage"}
_SUBJECTS["span"] = "name"
_CONTAINERS = ("flow", "loop")
_STATUSES = {
    **dict.fromkeys(("done", "stop"), "ok"),
    **dict.fromkeys(("paused", "approval-pending"), "pending"),
    **dict.fromkeys(("error", "max_steps"), "failed"),
    "approval-denied": "denied",
}
_KNOWN = ("ok", "pending", "failed", "denied", "cancelled")
_MAX_NOTES = 200


def build_spans(events: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """A span for each call, node, flow, loop and compression, in the order of their starts.

    Each has its `lane`, the place of its `parent`, and its own `events`.

    Args:
        events: A run's events, as JSON data.
    """
    spans: list[Span] = []
    running: dict[tuple[str, str], list[Span]] = {}

    def innermost(call_id: str) -> Span | None:
        found = [s[-1] for kind in _SUBJECTS if (s := running.get((kind, call_id)))]
        return max(found, key=lambda span: span["id"], default=None)

    for event in events:
        (kind, _, step), call_id = event["type"].partition("."), event.get("call_id", "")
        if (kind in _SUBJECTS and step == "start") or event["type"] == "context.compressed":
            is_inside = kind in (
                *_CONTAINERS,
                "context",
            )  # these have the id of what is around them
            around = innermost(call_id) if is_inside else None
            around = around or innermost(event.get("parent_id", ""))
            spans.append(span := _opened(len(spans), kind, event, around))
            if kind != "context":
                running.setdefault((kind, call_id), []).append(span)
        elif step in ("finish", "error") and (open_now := running.get((kind, call_id))):
            _close(open_now.pop(), event)
        elif (owner := innermost(call_id) or innermost(event.get("parent_id", ""))) is not None:
            _note(owner, event)
    last = max((event["ts"] for event in events), default=0.0)
    for span in spans:
        span["end"] = max(span["start"], last if span["status"] == "running" else span["end"])
    assign_lanes(spans)
    return spans


def assign_lanes(spans: Iterable[dict[str, Any]]) -> int:
    """Set each span's `lane` to the lowest that is free at its `start`; returns how many.

    Args:
        spans: The spans, in any order.
    """
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for span in sorted(spans, key=lambda span: span["start"]):
        while busy and busy[0][0] <= span["start"]:
            heapq.heappush(free, heapq.heappop(busy)[1])
        span["lane"] = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (math.inf if span.get("end") is None else span["end"], span["lane"]))
    return len(busy) + len(free)


def _opened(place: int, kind: str, event: Mapping[str, Any], around: Span | None) -> Span:
    data, is_instant = event.get("data", {}), kind == "context"
    return {
        "id": place,
        "kind": "compression" if is_instant else kind,
        "name": "context" if is_instant else str(data.get(_SUBJECTS[kind], ""))[:200],
        "parent": around and around["id"],
        "depth": 0 if around is None else around["depth"] + 1,
        "start": event["ts"],
        "end": event["ts"],
        "status": "ok" if is_instant else "running",
        "events": [event],
    }


def _close(span: Span, event: Mapping[str, Any]) -> None:
    data = event.get("data", {})
    said = str(data.get("status") or data.get("finish") or data.get("error_kind") or "ok")
    status = _STATUSES.get(said, said)
    span["end"], span["status"] = event["ts"], status if status in _KNOWN else "failed"
    span["events"].append(event)
    if _is_number(cost := data.get("cost_usd")):
        span["cost_usd"] = cost
    if isinstance(usage := data.get("usage"), dict):
        counts = (
            n for name, n in usage.items() if name.endswith(("input_tokens", "output_tokens"))
        )
        span["tokens"] = sum(filter(_is_number, counts))
    span |= {flag: True for flag in ("cached", "replayed") if data.get(flag)}


def _note(span: Span, event: Mapping[str, Any]) -> None:
    data = event.get("data", {})
    if event["type"].endswith(".retry"):
        span["retries"] = span.get("retries", 0) + 1
    elif event["type"] == "tool.progress":
        span["progress"] = [
            n if _is_number(n := data.get(key)) else None for key in ("done", "total")
        ]
    elif event["type"].startswith("guardrail."):
        span["flagged"] = True
    elif event["type"] == "policy.decided":
        decided = {name: str(data.get(name))[:200] for name in ("rule", "decision")}
        span["shadow" if data.get("shadow") else "policy"] = decided
    if len(span["events"]) < _MAX_NOTES:
        span["events"].append(event)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e18
