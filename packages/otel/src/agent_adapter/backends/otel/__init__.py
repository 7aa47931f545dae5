"""OpenTelemetry spans and metrics, in the GenAI conventions."""

from ._sink import OTelSink

__all__ = ["OTelSink"]
