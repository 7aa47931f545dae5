"""The gateway's log, and its own events for the audit log."""

from __future__ import annotations

import logging

from agent_adapter import Executor
from agent_adapter.tracing import Event, emit

log = logging.getLogger("agent_adapter.gateway")


def tell(executor: Executor, event_type: str, **facts: object) -> None:
    emit(executor.sink, Event(event_type, data=facts))
