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
from ._facade.sync import SyncTwins
from ._limits import Backoff, RunLimits
from ._many.tasks import OnError
from ._policy import PolicyBase, ToolPolicy
from ._runs.trust import mark_untrusted, untrusted_sources

if TYPE_CHECKING:
    from ._agents.delegation import Delegation, ResumableAgent
    from ._agents.tools import LoopAgent, TaskAgent, agent_depth, agent_tool, handoff
    from ._call.external import Admission
    from ._loop.handoff import HandoffModel
    from ._loop.loop import ToolLoopResult, run_tool_loop
    from ._loop.recovery import recover_tool_loop
    from ._loop.steps import LoopFinish
    from ._many.plan import Step
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._agents.tools": ["LoopAgent", "TaskAgent", "agent_depth", "agent_tool", "handoff"],
            "._agents.delegation": ["Delegation", "ResumableAgent"],
            "._loop.handoff": ["HandoffModel"],
            "._loop.recovery": ["recover_tool_loop"],
            "._loop.steps": ["LoopFinish"],
            "._call.external": ["Admission"],
            "._loop.loop": ["ToolLoopResult", "run_tool_loop"],
            "._many.plan": ["Step"],
        },
    )

__all__ = [
    "Admission",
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
