"""Trace events and the sinks that receive them."""

from ._events import CONTENT_KEYS, REQUIRED_DATA, Event, EventType, make_event
from ._sinks import CallbackEventSink, EventLog, EventSink, FanoutSink, LoggingSink, SinkHub, emit

__all__ = [
    "CONTENT_KEYS",
    "REQUIRED_DATA",
    "CallbackEventSink",
    "Event",
    "EventLog",
    "EventSink",
    "EventType",
    "FanoutSink",
    "LoggingSink",
    "SinkHub",
    "emit",
    "make_event",
]
