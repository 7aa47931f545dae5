import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.testing import Call, Reply, ScriptedModel
from agent_adapter.tracing import OTelSink

ASK = [aa.Message(role="user", content="hello")]


class Traced:
    def __init__(self, **options):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer, self.registry = provider.get_tracer("host"), aa.Registry()
        meters = MeterProvider([self.reader], shutdown_on_exit=False)
        sink = OTelSink(tracer_provider=provider, meter_provider=meters, **options)
        self.executor = aa.Executor(self.registry, sink=sink)

        @self.registry.tool(parallel_safe=True)
        def find(order: str, ctx: aa.ToolContext, password: str = "hunter2") -> str:
            """Find."""
            ctx.progress(1, 2, f"looking for {order}")
            with self.tracer.start_as_current_span("query"):
                return f"found {order}"

        self.registry.wrap(lambda: 1 / 0, name="crash", description="Crash.")
        self.registry.wrap(lambda: 1, name="gated", description="Gated.", confirm=True)

    @property
    def spans(self):
        return {span.name: span for span in self.exporter.get_finished_spans()}

    @property
    def paths(self):
        spans = {span.context.span_id: span for span in self.exporter.get_finished_spans()}

        def path(span):
            return f"{path(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, spans.values()))


@pytest.mark.parametrize("streams", [False, True])
async def test_a_loops_spans_nest_under_the_callers_and_over_the_tools_own(streams):
    traced = Traced()
    usage = aa.Usage(input_tokens=10, cached_input_tokens=5, output_tokens=3)
    calls = [Call("find", {"order": "private"}), Call("find", {"order": "B"})]
    model = ScriptedModel([Reply("", calls, usage=usage), Reply("private", usage=usage)])
    options = {"on_text": lambda text: None} if streams else {}
    with traced.tracer.start_as_current_span("request") as request:
        await aa.run_tool_loop(model, traced.registry, ASK, executor=traced.executor, **options)
        assert trace.get_current_span() is request
    loop, chat = "request > invoke_agent tool_loop", f"chat {model.model}"
    inside = [chat, "execute_tool find", "execute_tool find > query"] * 2
    assert traced.paths == sorted(["request", loop, *(f"{loop} > {name}" for name in inside)])

    span = traced.spans[chat]
    assert (span.kind, span.attributes["gen_ai.usage.input_tokens"]) == (trace.SpanKind.CLIENT, 15)
    used = {key for span in traced.spans.values() for key in span.attributes if "gen_ai" in key}
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert "private" not in "".join(s.to_json() for s in traced.exporter.get_finished_spans())
    assert [event.name for event in traced.spans["execute_tool find"].events] == ["tool.progress"]

    (scope,) = traced.reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    tokens = {p.attributes["gen_ai.token.type"]: p.sum for p in points["gen_ai.client.token.usage"]}
    assert tokens == {"input": 30, "output": 6}
    assert sum(point.count for point in points["gen_ai.client.operation.duration"]) == 5


def test_sync_calls_nest_and_only_faults_are_errors():
    traced = Traced(capture_content=True)
    with traced.tracer.start_as_current_span("request"):
        for name, arguments in [("find", {"order": "A"}), ("crash", {}), ("gated", {})]:
            traced.executor.run_call_sync(aa.ToolCall(name=name, arguments=arguments))
    assert all(path.startswith("request") for path in traced.paths)
    find, crash, gated = (traced.spans[f"execute_tool {n}"] for n in ("find", "crash", "gated"))
    assert find.attributes["gen_ai.tool.call.arguments"] == '{"order": "A", "password": "***"}'
    assert find.attributes["gen_ai.tool.call.result"] == "found A"
    assert not crash.status.is_ok and crash.attributes["error.type"] == "tool-failed"
    assert gated.status.is_ok and gated.attributes["agent_adapter.status"] == "denied"


async def test_parallel_nodes_are_siblings_under_their_flow():
    class State(BaseModel):
        pass

    async def look(state):
        await traced.executor.run("find", {"order": "A"})

    traced, flow = Traced(), aa.Flow("f", state=State).node("start", lambda state: None)
    for name in "ab":
        flow.node(name, look).edge("start", name).end(name)
    await aa.FlowRunner(traced.executor).run(flow, State())
    leaves = [path for path in traced.paths if path.endswith("query")]
    assert leaves == [f"invoke_workflow f > node {n} > execute_tool find > query" for n in "ab"]
    assert not trace.get_current_span().get_span_context().is_valid


async def test_a_cancelled_call_ends_its_span():
    traced, started = Traced(), asyncio.Event()

    @traced.registry.tool
    async def wait():
        """Wait."""
        started.set()
        await asyncio.Future()

    task = asyncio.create_task(traced.executor.run("wait"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert traced.spans["execute_tool wait"].attributes["agent_adapter.status"] == "cancelled"


def test_spans_reach_an_otlp_endpoint():
    got = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            got.append(ExportTraceServiceRequest.FromString(body))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        (serving := threading.Thread(target=server.handle_request)).start()
        provider = TracerProvider()
        exporter = OTLPSpanExporter(endpoint=f"http://127.0.0.1:{server.server_port}/v1/traces")
        provider.add_span_processor(BatchSpanProcessor(exporter))
        executor = aa.Executor(Traced().registry, sink=OTelSink(tracer_provider=provider))
        executor.run_sync("find", {"order": "A"})
        provider.shutdown()
        serving.join()
    assert got[0].resource_spans[0].scope_spans[0].spans[0].name == "execute_tool find"
