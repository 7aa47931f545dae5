"""Cedar policies on every tool call."""

from ._policy import CedarPolicy

__all__ = ["CedarPolicy"]
