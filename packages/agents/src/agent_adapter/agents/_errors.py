"""The errors that only agents have."""

from __future__ import annotations

from typing import Any

from agent_adapter.errors import AdapterError


class AgentInputInvalid(AdapterError):
    """The input does not fit the agent's `input_type`."""

    kind = "agent-input-invalid"


class ThreadConflict(AdapterError):
    """The thread is not where this writer took it to be."""

    kind = "thread-conflict"
    result: Any = None
    """The `AgentResult` of the turn that ran and could not be stored, if there was one."""
