"""Where events go. A sink that fails is logged, and the call goes on."""

from __future__ import annotations

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from agent_adapter._logs import log_failure
from agent_adapter.errors import ConfigError

from ._events import Event

_log = logging.getLogger("agent_adapter.tracing")


@runtime_checkable
class EventSink(Protocol):
    """Receives events, from any thread; `emit` must not block."""

    def emit(self, event: Event, /) -> None:
        """Take an event. It is called on the call's path, so it must not block.

        Args:
            event: What happened.
        """


class RequiredSink(ABC):
    """A sink without which no tool may run, such as an audit log that fails closed."""

    is_required: bool = True
    wants_starts: bool = True
    """With False, it may be sent no `tool.start`, which spares calls the making of that event."""

    @abstractmethod
    def emit(self, event: Event, /) -> None:
        """Take an event. It is called on the call's path, so it must not block.

        Args:
            event: What happened.
        """

    def is_ready(self) -> bool:
        """Return True only if `ready` would return at once; a call then need not await it."""
        return False

    @abstractmethod
    async def ready(self) -> None:
        """Return once every earlier event is safe; an `AdapterError` stops the call."""


def emit(sink: EventSink | None, event: Event) -> None:
    """Send `event` to `sink`, if there is one; it never raises.

    Args:
        sink: Where it goes, if anywhere.
        event: What happened.
    """
    if sink is not None:
        emit_to((sink,), event)


def emit_to(sinks: tuple[EventSink, ...], event: Event) -> None:
    for sink in sinks:
        try:
            sink.emit(event)
        except Exception as error:
            log_failure(_log, f"event sink {type(sink).__name__}", error)


def _checked(sink: EventSink) -> EventSink:
    if isinstance(sink, type) or not isinstance(sink, EventSink):
        raise ConfigError(
            f"an event sink is an object with emit(event), got {type(sink).__name__}; "
            "wrap a function in CallbackEventSink"
        )
    return sink


class FanoutSink:
    """Sends each event to every sink, in order.

    Args:
        *sinks: Where the events go.
    """

    def __init__(self, *sinks: EventSink) -> None:
        self.sinks = tuple(map(_checked, sinks))

    def emit(self, event: Event) -> None:
        emit_to(self.sinks, event)


class SinkHub(FanoutSink):
    """An executor's sink, which stays the same object while sinks come and go.

    Args:
        base: The sink that the executor was given, if any.
        extra: Further sinks to start with.
    """

    def __init__(self, base: EventSink | None = None, extra: tuple[EventSink, ...] = ()) -> None:
        super().__init__(*(() if base is None else (base,)), *extra)
        self._lock = threading.Lock()
        self._use(self.sinks)

    def add(self, sink: EventSink) -> None:
        """Send later events to `sink` too; adding it again changes nothing.

        Args:
            sink: An object with `emit(event)`.
        """
        with self._lock:
            if not any(known is sink for known in self.sinks):
                self._use((*self.sinks, _checked(sink)))

    def remove(self, sink: EventSink) -> None:
        """Stop sending events to `sink`.

        Args:
            sink: One that was added.
        """
        with self._lock:
            self._use(tuple(known for known in self.sinks if known is not sink))

    async def ready(self) -> None:
        """Wait for each `RequiredSink`."""
        for sink in self.required:
            await sink.ready()

    def _use(self, sinks: tuple[EventSink, ...]) -> None:
        self.wants_starts = any(not isinstance(s, RequiredSink) or s.wants_starts for s in sinks)
        self.sinks, self.required = sinks, tuple(_required_among(sinks))


def _required_among(sinks: tuple[EventSink, ...]) -> Iterator[RequiredSink]:
    for sink in sinks:
        if isinstance(sink, FanoutSink):
            yield from _required_among(sink.sinks)
        elif isinstance(sink, RequiredSink) and sink.is_required:
            yield sink


PROCESS_SINK = SinkHub()
"""Gets what matters to security and happens outside any run, such as erasing a user."""


def joined_sink(own: EventSink | None, given: EventSink | None) -> EventSink | None:
    """A sink that reaches both, and neither twice.

    Args:
        own: The executor's sink, if any.
        given: The context's sink, if any.
    """
    if given is None or given is own:
        return own
    if own is None or (isinstance(given, FanoutSink) and own in given.sinks):
        return given
    return FanoutSink(own, *given.sinks) if type(given) is FanoutSink else FanoutSink(own, given)


def is_heard(sink: EventSink | None) -> bool:
    """Whether an event sent to `sink` would reach anyone.

    Args:
        sink: Any sink, or None.
    """
    return sink is not None and (type(sink) is not SinkHub or bool(sink.sinks))
