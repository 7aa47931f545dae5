"""Trace events and the sinks that receive them."""

from typing import TYPE_CHECKING

from agent_adapter._lazy import lazy_names

from ._events import CONTENT_KEYS, REQUIRED_DATA, Event, EventType, make_event
from ._sinks import (
    PROCESS_SINK,
    CallbackEventSink,
    EventLog,
    EventSink,
    FanoutSink,
    LoggingSink,
    RequiredSink,
    SinkHub,
    emit,
    joined_sink,
)

if TYPE_CHECKING:
    from agent_adapter.backends.otel import OTelSink as OTelSink
else:
    __getattr__ = lazy_names(__name__, {}, {"OTelSink": ("otel", "agent_adapter.backends.otel")})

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
