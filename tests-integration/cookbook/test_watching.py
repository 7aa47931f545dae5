"""Caches, logs and traces."""

import asyncio
import logging

import agent_adapter as aa
from agent_adapter.testing import ScriptedModel
from agent_adapter.tracing import EventLog, OTelSink


def test_a_global_result_is_cached_for_every_caller(registry, ran):
    count = registry.get("free_bikes").func
    registry.wrap(count, name="recent_count", cache_ttl=60, cache_scope="global")
    executor = aa.Executor(registry, cache=aa.MemoryCache())
    for user in ("mia", "tom"):
        ctx = executor.context(user_id=user)
        assert executor.run_sync("recent_count", {"dock": "pier"}, ctx) == "4 at pier"
    assert len(ran) == 1


async def test_a_repeated_request_gets_the_cached_reply(question):
    model = aa.Executor(cache=aa.MemoryCache()).model(ScriptedModel(["Four."]), cache_ttl=600)
    replies = [await model.generate(aa.LLMRequest(messages=question)) for _ in range(2)]
    assert [(reply.text, reply.cached) for reply in replies] == [("Four.", False), ("Four.", True)]


def test_each_call_is_logged_and_traced_without_its_secrets(registry, caplog):
    @registry.tool
    def unlock(bike: int, password: str) -> str:
        """Unlock a bicycle."""
        return "open"

    events = EventLog()
    executor = aa.Executor(registry, hooks=[aa.LoggingHook()], sink=events)
    with caplog.at_level(logging.INFO, "agent_adapter"):
        executor.run_sync("unlock", {"bike": 4, "password": "spokes"})
    for told in (caplog.text, str(events.events)):
        assert "unlock" in told and "spokes" not in told


async def test_spans_reach_an_otlp_collector(registry, listening):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    names = []

    async def collect(request):
        (resource,) = ExportTraceServiceRequest.FromString(await request.body()).resource_spans
        names.extend(span.name for scope in resource.scope_spans for span in scope.spans)
        return Response()

    collector = Starlette(routes=[Route("/v1/traces", collect, methods=["POST"])])
    async with listening(lambda url: collector) as url:
        provider, exporter = TracerProvider(), OTLPSpanExporter(endpoint=f"{url}/v1/traces")
        provider.add_span_processor(BatchSpanProcessor(exporter))
        executor = aa.Executor(registry, sink=OTelSink(tracer_provider=provider))
        await executor.run("free_bikes", {"dock": "pier"})
        await asyncio.to_thread(provider.shutdown)
    assert names == ["execute_tool free_bikes"]
