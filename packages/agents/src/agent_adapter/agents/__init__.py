"""Agents on the executor, the tool loop and flows, with threads and skills."""

from ._agent import Agent
from ._artifacts import Artifacts
from ._base import BaseAgent
from ._branches import Conditional, Router
from ._errors import AgentInputInvalid, ThreadConflict
from ._flows import AgentFlowState
from ._long_running import long_running, supply_result
from ._result import AgentResult
from ._setting import artifacts, current_executor
from ._skills import Skill, Skills
from ._store import ThreadStore
from ._stores import MemoryThreadStore, SQLAlchemyThreadStore, SQLiteThreadStore
from ._thread import Thread
from ._workflows import Custom, Loop, Parallel, Sequential, exit_loop

__all__ = [
    "Agent",
    "AgentFlowState",
    "AgentInputInvalid",
    "AgentResult",
    "Artifacts",
    "BaseAgent",
    "Conditional",
    "Custom",
    "Loop",
    "MemoryThreadStore",
    "Parallel",
    "Router",
    "SQLAlchemyThreadStore",
    "SQLiteThreadStore",
    "Sequential",
    "Skill",
    "Skills",
    "Thread",
    "ThreadConflict",
    "ThreadStore",
    "artifacts",
    "current_executor",
    "exit_loop",
    "long_running",
    "supply_result",
]
