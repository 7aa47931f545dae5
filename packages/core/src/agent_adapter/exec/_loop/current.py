"""The conversation that a call is made in."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .history import History

CONVERSATION: ContextVar[History | None] = ContextVar("agent_adapter.conversation", default=None)
"""The history of the innermost loop, while its calls run."""
