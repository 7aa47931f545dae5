"""Runs as the page gets them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agent_adapter.runs import RunFolder, RunSummary

from ._layout import layout
from ._spans import build_spans

_SHOWN = (
    "key",
    "run_id",
    "owner",
    "source",
    "name",
    "status",
    "failure",
    "started",
    "updated",
    "events",
)
_TOTALS = ("skipped", "calls", "tokens", "cost_usd", "unpriced", "tags", "capture_content")


def summary(run: RunSummary) -> dict[str, Any]:
    own = {"names": sorted(run.names), "shadow": sorted({rule for rule, _ in run.shadowed})}
    return {name: getattr(run, name) for name in (*_SHOWN, *_TOTALS)} | own


def listing(folder: RunFolder, shown: Callable[[RunSummary], dict[str, Any]]) -> dict[str, Any]:
    runs, counts = folder.refresh(), Counter[tuple[str, str]]()
    for run in runs:
        counts.update(run.shadowed)
    shadowed = [
        {"rule": rule, "decision": decision, "calls": calls}
        for (rule, decision), calls in counts.most_common()
    ]
    return {"runs": [*map(shown, runs)], "problems": dict(folder.problems), "shadowed": shadowed}


def detail(folder: RunFolder, run: RunSummary) -> dict[str, Any]:
    events = folder.events(run.key)
    spans, graphs = build_spans(events), dict[str, Any]()
    for span in spans:
        data = span["events"][0]["data"]
        if span["kind"] == "node":
            span["flow"] = str(data.get("flow"))
        elif span["kind"] == "flow" and (graph := data.pop("graph", None)):
            with suppress(AttributeError, KeyError, TypeError):  # a file can say anything
                graphs[span["name"]] = graphs.get(span["name"]) or layout(graph)
    is_cut = any(event["type"] == "custom.recorder.truncated" for event in events)
    return {"run": summary(run), "spans": spans, "graphs": [*graphs.values()], "truncated": is_cut}
