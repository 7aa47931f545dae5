"""Trace events and the sinks that receive them."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names, names_in

from ._events import CONTENT_KEYS, REQUIRED_DATA, Event, EventType, make_event
from ._sinks import PROCESS_SINK, EventSink, FanoutSink, RequiredSink, SinkHub, emit, joined_sink

if TYPE_CHECKING:
    from agent_adapter.backends.otel import OTelSink as OTelSink
    from agent_adapter.sinks import CallbackEventSink, EventLog, LoggingSink
else:
    __getattr__ = lazy_names(
        __name__,
        {},
        {
            "OTelSink": ("otel", "agent_adapter.backends.otel"),
            **names_in(
                "telemetry", "agent_adapter.sinks", "CallbackEventSink EventLog LoggingSink"
            ),
        },
    )

__all__ = [
    "CONTENT_KEYS",
    "PROCESS_SINK",
    "REQUIRED_DATA",
    "CallbackEventSink",
    "Event",
    "EventLog",
    "EventSink",
    "EventType",
    "FanoutSink",
    "LoggingSink",
    "RequiredSink",
    "SinkHub",
    "emit",
    "joined_sink",
    "make_event",
]
