"""Graphiti as a memory."""

from ._memory import GraphitiMemory

__all__ = ["GraphitiMemory"]
