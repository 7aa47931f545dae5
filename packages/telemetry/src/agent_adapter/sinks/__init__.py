"""Ready-made event sinks, and the background writer of stores that never make a call wait."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._events import CallbackEventSink, EventLog, LoggingSink
    from ._writer import BatchedStore, BatchWriter
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._events": ["CallbackEventSink", "EventLog", "LoggingSink"],
            "._writer": ["BatchWriter", "BatchedStore"],
        },
    )

__all__ = ["BatchWriter", "BatchedStore", "CallbackEventSink", "EventLog", "LoggingSink"]
