"""Making a span current from one event until another, with no `with` block around the two."""

from __future__ import annotations

from dataclasses import dataclass

from opentelemetry import context, trace
from opentelemetry.context import Context

_FRAME = context.create_key("agent_adapter.frame")


@dataclass(slots=True)
class Frame:
    outer: Context
    has_ended: bool = False


def enter(span: trace.Span) -> Frame:
    frame = Frame(context.get_current())
    context.attach(context.set_value(_FRAME, frame, trace.set_span_in_context(span)))
    return frame


def leave(frame: Frame) -> None:
    """Unlike `detach`, this is safe in another task or thread, and in any order."""
    frame.has_ended = True
    while isinstance(current := context.get_value(_FRAME), Frame) and current.has_ended:
        context.attach(current.outer)
