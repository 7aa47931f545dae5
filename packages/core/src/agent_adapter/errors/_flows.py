"""Errors of flows and their checkpoints."""

from __future__ import annotations

from ._base import AdapterError
from ._tools import ListsProblems


class FlowError(AdapterError):
    """A flow failed while running; the cause is in `__cause__`.

    Args:
        message: What went wrong, and how to mend it.
        flow: The flow's name.
        node: The node that failed.
    """

    kind = "flow-error"
    _details = ("flow", "node")

    def __init__(self, message: str = "", *, flow: str = "", node: str = "") -> None:
        super().__init__(message)
        self.flow = flow
        self.node = node


class FlowLoopExceeded(FlowError):
    """A node was visited more often than its loop limit allows."""

    kind = "flow-loop-exceeded"


class FlowDefinitionError(ListsProblems):
    """A flow definition is invalid."""

    kind = "flow-definition-invalid"


class FlowCompileError(AdapterError):
    """A flow cannot be compiled for a framework.

    Args:
        message: What went wrong, and how to mend it.
        target: The framework's name.
    """

    kind = "flow-compile-failed"
    _details = ("target",)

    def __init__(self, message: str = "", *, target: str = "") -> None:
        super().__init__(message)
        self.target = target


class CheckpointNotFound(AdapterError):
    """No checkpoint is stored for this run."""

    kind = "checkpoint-not-found"


class CheckpointConflict(AdapterError):
    """Another worker holds this run, or the run cannot go on."""

    kind = "checkpoint-conflict"


class CheckpointStoreCorrupt(AdapterError):
    """A stored checkpoint is unreadable, wrongly signed or disagrees with itself."""

    kind = "checkpoint-store-corrupt"
