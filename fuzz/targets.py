"""Each target gives a parser some text, and raises only if the parser breaks its contract."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.evals import cases_from_runs
from agent_adapter.handlers import parse_envelope
from agent_adapter.integrations.base.serving import RequestRefused
from agent_adapter.models import OutputSchema, StreamAssembler
from agent_adapter.models.wrappers._text_calls import UnreadableCall, read_calls
from agent_adapter.policy import Condition, ConditionError
from agent_adapter.viewer import export, import_otlp


class Line(BaseModel):
    sku: str
    count: int = 1


@aa.tool
async def order(lines: list[Line], note: str | None = None, rush: bool = False, tip: float = 0):
    """Order."""
    return {"lines": lines, "note": note}


EXECUTOR = aa.Executor(aa.Registry([aa.build_spec(order)]))
ORDER = {"lines": [{"sku": "a", "count": 2}], "note": "x", "rush": True, "tip": 1.5}


def as_bytes(text):
    return text.encode("utf-8", "surrogatepass")


def arguments(text):
    result = EXECUTOR.run_call_sync(aa.ToolCall.from_json("order", text))
    assert result.ok or result.error.kind == "tool-args-invalid", result
    result.text.encode()


def partial_json(text):
    schema = OutputSchema(name="any", json_schema={"type": "object"})
    assembler = StreamAssembler(aa.LLMRequest(messages=(), output_schema=schema))
    for start in range(0, len(text), 3):
        assembler.add_text(text[start : start + 3])
        assembler.add_call(index=0, name="order" * (not start), arguments=text[start : start + 3])
    assert len(assembler.response(provider="p", model="m").text) == len(text)


def text_calls(text):
    with suppress(UnreadableCall):
        before, _ = read_calls(text, ["order"])
        assert text.startswith(before)


READERS = [
    Condition("sql(text).read_only"),
    Condition("'rm' in shell(text).programs"),
    Condition("host_in(text, ['*.example.com', '10.0.0.0/8']) or matches(text, '*@example.com')"),
]


def conditions(text):
    with suppress(ConditionError):
        assert isinstance(Condition(text).evaluate(ORDER), bool)


def commands(text):
    for condition in READERS:
        with suppress(ConditionError):
            assert isinstance(condition.evaluate({"text": text}), bool)


def envelopes(text):
    with suppress(RequestRefused):
        envelope = parse_envelope(as_bytes(text), message_id="m")
        assert bool(envelope.tool) != bool(envelope.approval_id)


def shown(folder):
    with suppress(ConfigError):
        export(folder, Path(folder, "page.html"))
        cases_from_runs(folder)


def otlp(text):
    with tempfile.TemporaryDirectory() as folder, suppress(ConfigError):
        (source := Path(folder, "traces.json")).write_bytes(as_bytes(text))
        import_otlp(source, folder, capture_content=True)
        shown(folder)


def run_files(text):
    with suppress(ValueError, RecursionError, TypeError):  # a list stands for a file's lines
        text = "".join(json.dumps(line) + "\n" for line in json.loads(text))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"{'0' * 20}.a.jsonl").write_bytes(as_bytes(text))
        shown(folder)


def recorded_run():
    from agent_adapter.flow import Call as CallNode
    from agent_adapter.runs import record
    from agent_adapter.testing import Call, ScriptedModel

    executor = aa.Executor(EXECUTOR.registry, ledger=aa.Ledger())
    ctx, ask = executor.context("run"), [aa.Message(role="user", content="Order.")]
    flow = aa.Flow("flow", state=Line).node("one", CallNode("order", lambda _: ORDER)).end("one")
    model = ScriptedModel([Call("order", ORDER), "Done."])
    with tempfile.TemporaryDirectory() as folder:
        with record(executor, folder=folder, capture_content=True):
            aa.run_sync(aa.run_tool_loop(model, executor.registry, ask, executor=executor, ctx=ctx))
            aa.run_sync(aa.FlowRunner(executor).run(flow, {"sku": "a"}, ctx=ctx))
        (file,) = Path(folder).glob("*.jsonl")
        return [json.loads(line) for line in file.read_bytes().splitlines()]


def traces():
    given = {
        "gen_ai.operation.name": {"stringValue": "chat"},
        "gen_ai.request.model": {"stringValue": "m"},
        "gen_ai.usage.input_tokens": {"intValue": "3"},
        "agent_adapter.cost_usd": {"doubleValue": 0.5},
        "input.value": {"kvlistValue": {"values": [{"key": "a", "value": {"arrayValue": {}}}]}},
    }
    span = {"traceId": "t", "spanId": "a", "name": "n", "status": {"code": 2}}
    span |= {"startTimeUnixNano": "1", "endTimeUnixNano": "2"}
    child = span | {"spanId": "b", "parentSpanId": "a"}
    child["attributes"] = [{"key": key, "value": value} for key, value in given.items()]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": [span, child]}]}]}


def samples():
    """Target -> valid inputs to start from: texts, or JSON data."""
    call = {"name": "order", "arguments": ORDER}
    return {
        arguments: [ORDER, f"```json\n{json.dumps(ORDER)}\n```"],
        partial_json: [ORDER],
        text_calls: [{"tool_calls": [call]}, f"<think>a</think><tool_call>{json.dumps(call)}"],
        conditions: [
            "0 < tip <= 5e1 and not (lines[0].sku in ['a', \"b\"] or note != null)",
            "sum(l.count * 2 for l in lines if l.sku != 'a') % 3 > max([], default=-tip) / 2",
            "date('2026-01-01') + days(tip) > '2026-02-01' if tip else len(sorted(lines)) > 1",
        ],
        commands: [
            "WITH a AS (DELETE FROM b RETURNING *) SELECT count(*) FROM a; -- c",
            "ls | xargs -I{} sudo -u a sh -c 'rm \"$(cat <<E\n{}\nE\n)\"' > b",
            "https://me@[::ffff:10.0.0.1]:80/a",
        ],
        envelopes: [{"tool": "order", "arguments": ORDER, "run_id": "r"}, {"approval_id": "a"}],
        otlp: [traces()],
        run_files: [recorded_run()],
    }
