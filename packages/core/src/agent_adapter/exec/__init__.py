"""The executor, and the batches, plans, loops and agents that run on it."""

from typing import TYPE_CHECKING

from agent_adapter._control_flow import is_control_flow, register_control_flow
from agent_adapter._lazy import lazy_names
from agent_adapter.errors import AgentDepthExceeded

from ._default import (
    acall,
    call,
    configure,
    default_executor,
    reset_default_executor,
    runner_for,
    set_default_executor,
)
from ._executor import Executor
from ._limits import Backoff, RunLimits
from ._policy import PolicyBase, ToolPolicy
from ._sync import SyncTwins
from ._tasks import OnError
from ._trust import mark_untrusted, untrusted_sources

if TYPE_CHECKING:
    from ._agents import LoopAgent, TaskAgent, agent_depth, agent_tool, handoff
    from ._delegation import Delegation, ResumableAgent
    from ._durable_loop import recover_tool_loop
    from ._handoff import HandoffModel
    from ._loop import ToolLoopResult, run_tool_loop
    from ._plan import Step
    from ._steps import LoopFinish
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._agents": ["LoopAgent", "TaskAgent", "agent_depth", "agent_tool", "handoff"],
            "._delegation": ["Delegation", "ResumableAgent"],
            "._handoff": ["HandoffModel"],
            "._durable_loop": ["recover_tool_loop"],
            "._steps": ["LoopFinish"],
            "._loop": ["ToolLoopResult", "run_tool_loop"],
            "._plan": ["Step"],
        },
    )

__all__ = [
    "AgentDepthExceeded",
    "Backoff",
    "Delegation",
    "Executor",
    "HandoffModel",
    "LoopAgent",
    "LoopFinish",
    "OnError",
    "PolicyBase",
    "ResumableAgent",
    "RunLimits",
    "Step",
    "SyncTwins",
    "TaskAgent",
    "ToolLoopResult",
    "ToolPolicy",
    "acall",
    "agent_depth",
    "agent_tool",
    "call",
    "configure",
    "default_executor",
    "handoff",
    "is_control_flow",
    "mark_untrusted",
    "recover_tool_loop",
    "register_control_flow",
    "reset_default_executor",
    "run_tool_loop",
    "runner_for",
    "set_default_executor",
    "untrusted_sources",
]
