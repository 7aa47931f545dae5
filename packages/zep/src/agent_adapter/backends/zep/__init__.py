"""Zep as a memory."""

from ._memory import ZepMemory

__all__ = ["ZepMemory"]
