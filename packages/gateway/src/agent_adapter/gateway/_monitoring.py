"""Prometheus metrics and OpenTelemetry traces of the gateway's calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from agent_adapter import Registry
from agent_adapter.errors import ConfigError
from agent_adapter.tracing import Event, EventType

from ._log import log
from ._parts import Site

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300)
_COUNTED = ("approval.", "budget.", "guardrail.", "lock.", "login.", "settings.")


class _Meters:
    """No label holds a caller, or any text of a caller's, so the series stay few."""

    def __init__(self, tools: Registry) -> None:
        import prometheus_client as prometheus

        self._tools, self.registry = tools, prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)

        def counter(name: str, about: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(name, about, labels, "agent_adapter", registry=self.registry)

        self._calls = counter("calls", "Calls that have ended.", "tool", "status", "error_kind")
        self._cost = counter("cost_usd", "What calls have cost, in US dollars.", "tool")
        self._events = counter("events", "Approvals, failed logins, reloads and so on.", "event")
        self._seconds = prometheus.Histogram(
            "agent_adapter_call_seconds",
            "How long the calls that ran took.",
            ["tool"],
            buckets=_SECONDS,
            registry=self.registry,
        )

    def emit(self, event: Event, /) -> None:
        facts = event.data
        if event.type in (EventType.TOOL_FINISH, EventType.TOOL_ERROR):
            tool = facts["tool"] if facts["tool"] in self._tools else ""
            self._calls.labels(tool, facts["status"], facts.get("error_kind", "")).inc()
            if facts["attempts"] and not facts.get("replayed"):
                self._seconds.labels(tool).observe(facts["latency_ms"] / 1000)
                self._cost.labels(tool).inc(facts.get("cost_usd") or 0)
        elif event.type.startswith(_COUNTED):
            self._events.labels(event.type).inc(facts.get("count") or 1)


@contextmanager
def metrics(site: Site) -> Iterator[None]:
    if (where := site.settings.metrics) is None:
        yield
        return
    from prometheus_client import start_http_server

    meters = _Meters(site.executor.registry)
    try:
        server, _ = start_http_server(where.port, where.host, meters.registry)
    except OSError as error:
        problem = f"cannot serve metrics on {where.host}:{where.port}: {error.strerror}"
        raise ConfigError(problem) from error
    log.info("metrics are at http://%s:%d/metrics", where.host, server.server_port)
    with server, site.listening(meters):
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def traces(site: Site) -> Iterator[None]:
    if (collector := site.settings.traces) is None:
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from agent_adapter.backends.otel import OTelSink

    provider = TracerProvider(resource=Resource.create({"service.name": collector.service}))
    exporter = OTLPSpanExporter(collector.url, headers=collector.headers)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    try:
        with site.listening(OTelSink(tracer_provider=provider)):
            yield
    finally:
        provider.shutdown()
