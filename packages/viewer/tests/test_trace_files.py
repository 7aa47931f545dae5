import json

from agent_adapter.runs import RunFolder
from agent_adapter.viewer import import_otlp


def test_a_list_of_exports_with_nulls_and_a_quoted_status_is_read(tmp_path):
    span = {"traceId": "t", "spanId": "s", "parentSpanId": None, "name": None}
    span |= {"startTimeUnixNano": "1", "status": {"code": "2"}, "attributes": None}
    exports = [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}]
    (source := tmp_path / "traces.json").write_text(json.dumps(exports))
    (key,) = import_otlp(source, tmp_path)
    (folder := RunFolder(tmp_path)).refresh()
    assert [(e["type"], e["parent_id"], e["data"]["name"]) for e in folder.events(key)] == [
        ("span.start", "", ""),
        ("span.error", "", ""),
    ]
