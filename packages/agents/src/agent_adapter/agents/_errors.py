"""The errors that only agents have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter.errors import AdapterError

if TYPE_CHECKING:
    from ._result import AgentResult


class AgentInputInvalid(AdapterError):
    """The input does not fit the agent's `input_type`."""

    kind = "agent-input-invalid"


class ThreadConflict(AdapterError):
    """The thread is not where this writer took it to be."""

    kind = "thread-conflict"
    result: AgentResult | None = None
    """The turn that ran and could not be stored, if there was one."""
