"""Mem0 as a memory."""

from ._memory import Mem0Memory

__all__ = ["Mem0Memory"]
