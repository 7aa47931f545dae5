from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import agent_adapter as aa
from agent_adapter.tracing import OTelSink


@aa.tool
def stock(sku: str) -> int:
    """How many of an article are left."""
    return 4


provider = TracerProvider()
exporter = ConsoleSpanExporter(formatter=lambda span: f"{span.name}\n")
provider.add_span_processor(SimpleSpanProcessor(exporter))
aa.Executor(sink=OTelSink(tracer_provider=provider)).run_sync("stock", {"sku": "A1"})
