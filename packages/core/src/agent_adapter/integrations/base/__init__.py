"""What every framework integration is built from."""

from ._integration import IntegrationBase
from ._protocols import FlowCompiler, Integration, ToolRunner
from ._results import MODEL_VISIBLE_ERRORS, model_visible_error

__all__ = [
    "MODEL_VISIBLE_ERRORS",
    "FlowCompiler",
    "Integration",
    "IntegrationBase",
    "ToolRunner",
    "model_visible_error",
]
