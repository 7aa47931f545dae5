"""Another application's OpenTelemetry traces, as runs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_adapter.authoring import checks_types
from agent_adapter.errors import ConfigError
from agent_adapter.files import json_values, read_text
from agent_adapter.runs import RunFolder, imported_file, write_run

from ._secrets import masked

Json = dict[str, Any]
_KINDS = {"execute_tool": "tool", "TOOL": "tool", "LLM": "llm"}
_KINDS |= dict.fromkeys(("chat", "text_completion", "generate_content"), "llm")
_SOURCES = {  # ours -> its names in the GenAI and OpenInference conventions
    "tool": ("gen_ai.tool.name", "tool.name"),
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    "input_tokens": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
    ),
    "output_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "llm.token_count.completion",
    ),
    "arguments": ("gen_ai.tool.call.arguments", "gen_ai.input.messages", "input.value"),
    "result": ("gen_ai.tool.call.result", "gen_ai.output.messages", "output.value"),
}


@checks_types
def import_otlp(
    source: str | Path, folder: str | Path, *, capture_content: bool = False
) -> list[str]:
    """Write each trace of the OTLP JSON file `source` into `folder` as a run; returns their keys.

    The file has one export, a list of them, or one on each line. Attributes other than names,
    counts and costs are kept only with `capture_content`. Spans are added to those that an earlier
    import of their trace brought.

    Args:
        source: The file.
        folder: The folder of runs.
        capture_content: Whether to keep every attribute.

    Raises:
        ConfigError: The file is not OTLP JSON of traces.
    """
    traces: dict[str, dict[str, list[Json]]] = defaultdict(dict)
    services: dict[str, str] = {}
    for line, document in _documents(source):
        try:
            for service, span in _spans(document):
                trace = str(span["traceId"])
                services.setdefault(trace, service)
                traces[trace][str(span["spanId"])] = _events(span, capture_content)
        except (
            AttributeError,
            KeyError,
            TypeError,
            ValueError,
            OverflowError,
            RecursionError,
        ) as error:
            lack = (
                f"it lacks {error}" if isinstance(error, KeyError) else "a value has the wrong type"
            )
            raise ConfigError(
                f"{source}, line {line}: this is not OTLP JSON of traces: {lack}"
            ) from None
    return [
        _add(Path(folder), trace, spans, services[trace], capture_content)
        for trace, spans in traces.items()
    ]


def _add(
    folder: Path, trace: str, spans: dict[str, list[Json]], source: str, has_content: bool
) -> str:
    """An exporter writes a trace's spans as they end, so one trace can be in many files."""
    earlier, kept = RunFolder(imported_file(folder, trace)), defaultdict[str, list[Json]](list)
    for run in earlier.refresh():
        for event in earlier.events(run.key):
            kept[event["call_id"]].append(event)
        spans = spans | kept if run.capture_content and not has_content else kept | spans
        source, has_content = run.source, has_content or run.capture_content
    events = _in_order([event for pair in spans.values() for event in pair])
    return write_run(folder, trace, events, source=source, capture_content=has_content)


def _documents(source: str | Path) -> Iterator[tuple[int, Any]]:
    if not (text := read_text(source)).strip():
        raise ConfigError(f"{source} is empty: export traces as OTLP JSON")
    # In protobuf's JSON, null stands for a field that is not set.
    decoder = json.JSONDecoder(object_pairs_hook=lambda o: {k: v for k, v in o if v is not None})
    values = json_values(text, error=lambda said: ConfigError(f"{source}, {said}"), decoder=decoder)
    for line, value in values:
        yield from ((line, each) for each in (value if isinstance(value, list) else [value]))


def _spans(document: Json) -> Iterator[tuple[str, Json]]:
    for resource in document.get("batches") or document["resourceSpans"]:
        service = str(_attributes(resource.get("resource", {})).get("service.name", "otlp"))
        for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans", ()):
            yield from ((service, span) for span in scope.get("spans", ()))


def _attributes(holder: Json, key: str = "attributes") -> Json:
    return {str(item["key"]): _value(item.get("value", {})) for item in holder.get(key, ())}


def _value(wrapped: Json) -> Any:
    kind, value = next(iter(wrapped.items()), ("", None))
    if kind == "arrayValue":
        return list(map(_value, wrapped[kind].get("values", ())))
    if kind == "kvlistValue":
        return _attributes(wrapped[kind], "values")
    return int(wrapped[kind]) if kind == "intValue" else value


def _events(span: Json, capture_content: bool) -> list[Json]:
    given, name = _attributes(span), str(span.get("name", ""))
    ours = {
        key: next((given[n] for n in names if n in given), None) for key, names in _SOURCES.items()
    }
    operation = given.get("gen_ai.operation.name") or given.get("openinference.span.kind")
    kind = _KINDS.get(str(operation), "span")
    subject = {"tool": "tool", "llm": "model", "span": "name"}[kind]
    opening: Json = {subject: ours.get(subject) or name}
    closing: Json = {"cost_usd": given.get("agent_adapter.cost_usd"), **opening}
    if kind == "llm":
        closing["usage"] = {key: ours[key] or 0 for key in ("input_tokens", "output_tokens")}
    if has_failed := span.get("status", {}).get("code") in (2, "2", "STATUS_CODE_ERROR"):
        closing["error_kind"] = str(given.get("error.type", "error"))
    if capture_content:
        content = {"arguments": ours["arguments"], "result": ours["result"], "attributes": given}
        closing |= masked(content | {"message": span.get("status", {}).get("message")})
    start = int(span["startTimeUnixNano"]) / 1e9
    end = max(start, int(span.get("endTimeUnixNano", 0)) / 1e9)
    ids = {"call_id": str(span["spanId"]), "parent_id": str(span.get("parentSpanId", ""))}
    return [
        {"type": f"{kind}.start", "ts": start, **ids, "data": opening},
        {
            "type": f"{kind}.{'error' if has_failed else 'finish'}",
            "ts": end,
            **ids,
            "data": closing,
        },
    ]


def _in_order(events: list[Json]) -> list[Json]:
    """By time; at one moment a parent starts before its children, and ends after them."""
    parents = {event["call_id"]: event["parent_id"] for event in events}

    def place(event: Json) -> tuple[float, bool, int]:
        depth, at, is_end = 0, event["call_id"], not event["type"].endswith(".start")
        while at in parents and depth < 64:
            depth, at = depth + 1, parents[at]
        return event["ts"], is_end, -depth if is_end else depth

    return sorted(events, key=place)
