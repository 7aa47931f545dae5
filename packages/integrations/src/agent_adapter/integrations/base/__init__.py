"""What every framework integration is built from."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

from ._arguments import CUT_OFF_KEY, by_name, is_unfinished
from ._integration import IntegrationBase, exportable
from ._protocols import FlowCompiler, Integration, ToolRunner
from ._results import MODEL_VISIBLE_ERRORS, model_visible_error

if TYPE_CHECKING:
    from ._exported import ExportedTool, run_tool
    from ._gate import GateAnswer, GateCall, ask_inline, ask_paused
    from ._governed import GovernedTool
    from ._governor import Governor, Traits
    from ._meter import MeteredCall, ModelMeter
    from ._overriding import ContextThreads, layers_of, overridden, override
    from ._parked import parked_run
    from ._passage import Manner, Passage
    from ._served import report_unserved, served_result
    from ._workers import WaitingRoom, may_come_back
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._exported": ["ExportedTool", "run_tool"],
            "._gate": ["GateAnswer", "GateCall", "ask_inline", "ask_paused"],
            "._governed": ["GovernedTool"],
            "._governor": ["Governor", "Traits"],
            "._overriding": ["ContextThreads", "layers_of", "overridden", "override"],
            "._passage": ["Manner", "Passage"],
            "._meter": ["MeteredCall", "ModelMeter"],
            "._parked": ["parked_run"],
            "._served": ["report_unserved", "served_result"],
            "._workers": ["WaitingRoom", "may_come_back"],
        },
    )

__all__ = [
    "CUT_OFF_KEY",
    "MODEL_VISIBLE_ERRORS",
    "ContextThreads",
    "ExportedTool",
    "FlowCompiler",
    "GateAnswer",
    "GateCall",
    "GovernedTool",
    "Governor",
    "Integration",
    "IntegrationBase",
    "Manner",
    "MeteredCall",
    "ModelMeter",
    "Passage",
    "ToolRunner",
    "Traits",
    "WaitingRoom",
    "ask_inline",
    "ask_paused",
    "by_name",
    "exportable",
    "is_unfinished",
    "layers_of",
    "may_come_back",
    "model_visible_error",
    "overridden",
    "override",
    "parked_run",
    "report_unserved",
    "run_tool",
    "served_result",
]
