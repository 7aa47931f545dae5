"""Tool calls that arrive as messages: from a queue, a pipeline or AWS Lambda."""

from ._calls import Reply, handle_envelope
from ._envelope import MAX_ENVELOPE_BYTES, Envelope, parse_envelope
from ._lambda import Handler, tool_handler
from ._runners import Runner, RunSync

__all__ = [
    "MAX_ENVELOPE_BYTES",
    "Envelope",
    "Handler",
    "Reply",
    "RunSync",
    "Runner",
    "handle_envelope",
    "parse_envelope",
    "tool_handler",
]
