"""Scenarios of schemas, arguments, results and errors."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from agent_adapter import ToolCall
from agent_adapter.schema import inline_refs
from agent_adapter.testing import Call, Reply

from ._shop import PICTURE, SECRET
from ._stage import Stage, offered


def tools(stage: Stage) -> None:
    """A sync and an async tool run, from each of the framework's entry points."""
    for _ in stage.each_way():
        before = len(stage.shop.effects)
        stage.play(Call("find", {"order": "A"}), Call("track", {"order": "B"}))
        assert stage.shop.effects[before:] == ["find A", "track B"]
        assert "found-A" in stage.told and "tracked-B" in stage.told


def schema(stage: Stage) -> None:
    """The model sees descriptions, nesting, enums and which fields are optional."""
    stage.play(Call("ship", {"to": {"street": "High 1"}, "speed": "fast"}))
    assert stage.shop.effects == [["High 1", None, "fast", "none"]]
    tool = offered("ship", stage.requests[0])
    shown = inline_refs(tool.parameters)
    fields = {name: _unwrapped(field) for name, field in shown["properties"].items()}
    assert "Ship a parcel." in tool.description
    assert set(fields) == {"to", "speed", "note"}
    assert "How soon it arrives." in fields["speed"]["description"]
    assert fields["speed"]["enum"] == ["slow", "fast"]
    assert "Street and number." in fields["to"]["properties"]["street"]["description"]
    assert {"to", "speed"} <= set(shown["required"])
    assert _is_optional(shown, "note") and _is_optional(fields["to"], "floor")


def _unwrapped(field: dict[str, Any]) -> dict[str, Any]:
    members = field.get("anyOf") or field.get("allOf") or []
    return {**members[0], **field} if len(members) == 1 else field


def _is_optional(schema: dict[str, Any], name: str) -> bool:
    # In OpenAI's strict mode every field is required, and an optional one takes null.
    return name not in schema["required"] or '"null"' in json.dumps(schema["properties"][name])


def argument_names(stage: Stage) -> None:
    """Arguments named `config`, `self`, `schema` and `ctx` arrive."""
    stage.play(Call("set_up", {"config": "1", "self": "2", "schema": "3", "ctx": "4"}))
    assert stage.shop.effects == [["1", "2", "3", "4"]]


def errors(stage: Stage) -> None:
    """Bad arguments, a `ToolError` and a crash come back in the executor's words, with no leak."""
    calls = [
        Call("find", {"order": 5}),
        Call("find", {"ordre": "A"}),
        Call("refund", {"order": "A", "amount": True}),
        Call("refuse"),
        Call("crash"),
    ]
    stage.play(*calls)
    for call in calls if stage.is_supported else calls[3:]:
        own = ToolCall.from_json(call.name, call.text)
        error = stage.executor().run_call_sync(own).error
        assert error is not None and error.message in stage.told
    assert SECRET not in stage.sent and "Traceback" not in stage.told
    assert stage.shop.effects == []


def cut_off(stage: Stage) -> None:
    """A call whose arguments were cut off never runs, with a shorter value or with its defaults."""
    for _ in stage.each_way():
        for text in ('{"amount": 12', '{"amo'):
            stage.script(Reply(calls=[Call("tip", text)], finish="length"))
            with suppress(Exception):  # a framework may end the run
                stage.converse(streamed=True)
            assert stage.requests and stage.shop.effects == []
    stage.may_be_refused = True  # some send the broken call back as it is
    stage.play(Call("tip", {"amount": 1250}), streamed=True)
    assert stage.shop.effects == ["tip 1250"]


def structured_results(stage: Stage) -> None:
    """A dict and a pydantic model reach the model as JSON."""
    stage.play(Call("summary"), Call("receipt"))
    compact = "".join(stage.told.split())
    assert '"open":true' in compact and '"owner":null' in compact and '"number":"R-17"' in compact


def image_result(stage: Stage) -> None:
    """An image reaches the model as an image; where it cannot, as a placeholder."""
    stage.play(Call("picture"))
    assert "a red dot" in stage.told
    assert PICTURE.base64[:24] not in stage.told
    parts = [part.data for message in stage.requests[-1].messages for part in message.parts]
    assert len(parts) == stage.is_supported
    assert stage.is_supported or PICTURE.placeholder in stage.told


def framework_cache(stage: Stage) -> None:
    """The framework's own cache never answers for a tool."""
    again = Call("find", {"order": "A"})
    stage.play(again, Call("track", {"order": "B"}), again, cached=True)
    assert stage.shop.effects == ["find A", "track B", "find A"]


def free_loop(stage: Stage) -> None:
    """A sync tool does not block the event loop."""
    stage.play(Call("wait"))
    assert stage.shop.effects == ["waited"]
