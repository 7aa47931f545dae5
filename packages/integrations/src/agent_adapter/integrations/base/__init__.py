"""What every framework integration is built from."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

from ._integration import IntegrationBase, exportable
from ._protocols import FlowCompiler, Integration, ToolRunner
from ._results import MODEL_VISIBLE_ERRORS, model_visible_error

if TYPE_CHECKING:
    from ._exported import ExportedTool, run_tool
    from ._gate import GateAnswer, GateCall, ask_inline, ask_paused
    from ._meter import MeteredCall, ModelMeter
    from ._parked import parked_run
    from ._served import served_result
    from ._workers import WaitingRoom, may_come_back
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._exported": ["ExportedTool", "run_tool"],
            "._gate": ["GateAnswer", "GateCall", "ask_inline", "ask_paused"],
            "._meter": ["MeteredCall", "ModelMeter"],
            "._parked": ["parked_run"],
            "._served": ["served_result"],
            "._workers": ["WaitingRoom", "may_come_back"],
        },
    )

__all__ = [
    "MODEL_VISIBLE_ERRORS",
    "ExportedTool",
    "FlowCompiler",
    "GateAnswer",
    "GateCall",
    "Integration",
    "IntegrationBase",
    "MeteredCall",
    "ModelMeter",
    "ToolRunner",
    "WaitingRoom",
    "ask_inline",
    "ask_paused",
    "exportable",
    "may_come_back",
    "model_visible_error",
    "parked_run",
    "run_tool",
    "served_result",
]
