"""Sinks that keep events, log them, or hand them to a function."""

from __future__ import annotations

import inspect
import logging
from collections import deque
from collections.abc import Callable, Iterator

from agent_adapter.authoring import checks_types, log_failure, require_count
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import redact
from agent_adapter.tracing import CONTENT_KEYS, Event

_log = logging.getLogger("agent_adapter.tracing")


@checks_types
class EventLog:
    """Keeps the latest `max_events` events in memory.

    Args:
        max_events: How many to keep.
    """

    def __init__(self, *, max_events: int = 10000) -> None:
        self._events: deque[Event] = deque(maxlen=require_count("max_events", max_events))

    def emit(self, event: Event) -> None:
        self._events.append(event)

    @property
    def events(self) -> list[Event]:
        """The kept events, oldest first."""
        return list(self._events)

    def of_type(self, *types: str) -> list[Event]:
        """The kept events of these types, oldest first.

        Args:
            *types: Members of `EventType`, or custom names.
        """
        return [event for event in self.events if event.type in types]

    def clear(self) -> None:
        """Forget every event."""
        self._events.clear()

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)


class CallbackEventSink:
    """Calls `fn(event)` for each event.

    Args:
        fn: A sync function of the event.

    Raises:
        ConfigError: It is not one.
    """

    def __init__(self, fn: Callable[[Event], None]) -> None:
        if not callable(fn) or inspect.iscoroutinefunction(fn):
            raise ConfigError("CallbackEventSink takes a sync function; queue slow or async work")
        self._fn = fn

    def emit(self, event: Event) -> None:
        try:
            self._fn(event)
        except Exception as error:
            log_failure(_log, "an event callback", error)


@checks_types
class LoggingSink:
    """Logs each event.

    Args:
        logger: Where to log it.
        level: The level of the lines.
        capture_content: Whether arguments and results are logged too, which is only ever at DEBUG.
    """

    def __init__(
        self,
        logger: logging.Logger | None = None,
        *,
        level: int = logging.DEBUG,
        capture_content: bool = False,
    ) -> None:
        self._logger = logger or _log
        self._level = level
        self._hidden = frozenset() if capture_content and level <= logging.DEBUG else CONTENT_KEYS

    def emit(self, event: Event) -> None:
        if self._logger.isEnabledFor(self._level):
            data = redact({k: v for k, v in event.data.items() if k not in self._hidden})
            line = "%s run=%r call=%r %r"
            self._logger.log(self._level, line, event.type, event.run_id, event.call_id, data)
