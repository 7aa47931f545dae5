"""The settings of the tasks extension."""

from __future__ import annotations

from dataclasses import dataclass

from agent_adapter.authoring import checks_types, require_amount, require_count, require_methods
from agent_adapter.errors import ConfigError

from ._task_store import TaskStore


@checks_types
@dataclass(frozen=True)
class TaskOptions:
    """When a call becomes a task, for a 2026-07-28 client that accepts tasks."""

    threshold_s: float | None = 5.0
    """A call that takes longer becomes a task; with None, only one that parks does."""
    ttl_s: float = 3600.0
    """How long a task may run, and how long its result is kept."""
    poll_interval_s: float = 2.0
    """How often a client is told to ask about its task."""
    approval_url: str | None = None
    """The reviewers' page, which a parked task points to; `{approval_id}` is filled in."""
    max_tasks: int = 10000
    """Tasks running in this worker. Past this, or `max_per_principal`, calls stay plain calls."""
    max_per_principal: int = 100
    """The most tasks of one caller that run in this worker."""
    store: TaskStore | None = None
    """By default, the executor's state store, or else this process's memory."""

    def __post_init__(self) -> None:
        if self.threshold_s is not None:
            require_amount("threshold_s", self.threshold_s, allow_zero=True)
        require_amount("ttl_s", self.ttl_s)
        require_amount("poll_interval_s", self.poll_interval_s)
        require_count("max_tasks", self.max_tasks)
        require_count("max_per_principal", self.max_per_principal)
        require_methods("store", self.store, "put", "get", "delete", "flag", "flagged")
        url = self.approval_url
        if url is not None and not str(url).startswith(("https://", "http://")):
            raise ConfigError("approval_url must start with https:// or http://")
