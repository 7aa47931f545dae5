"""What the nodes of one run share, and the ways in which a node stops the run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agent_adapter.authoring.runners import Phase
from agent_adapter.errors import ApprovalDenied, ApprovalPending, RecoveryNeedsDecision
from agent_adapter.exec import is_control_flow
from agent_adapter.runtime import is_async_callable

from ._problems import arity

if TYPE_CHECKING:
    from agent_adapter import ToolContext
    from agent_adapter.approval import ApprovalDecision
    from agent_adapter.authoring.runners import Journal
    from agent_adapter.exec import Executor
    from agent_adapter.models import LLMPort

    from ._codec import Codec


@dataclass(slots=True, kw_only=True)
class Rules:
    """A runner's configuration, in the form that a run reads."""

    executor: Executor
    max_steps: int
    concurrency: int | None
    model: LLMPort | None
    codec: Codec
    trace_state: bool
    before: Phase = field(init=False)
    after: Phase = field(init=False)
    on_error: Phase = field(init=False)
    on_end: Phase = field(init=False)
    has_hooks: bool = field(init=False)

    def __post_init__(self) -> None:
        methods = ("before_node", "after_node", "on_node_error", "on_node_end")
        phases = [Phase(self.executor.hooks, method) for method in methods]
        self.before, self.after, self.on_error, self.on_end = phases
        self.has_hooks = any(phases)


@dataclass(slots=True)
class Run:
    rules: Rules
    ctx: ToolContext
    journal: Journal
    nonce: str
    """In the id of each node, so that two runs of a flow under one run id stay apart."""
    decisions: dict[str, ApprovalDecision] = field(default_factory=dict)
    _shapes: dict[int, tuple[bool, bool, Any]] = field(default_factory=dict)

    def shape(self, function: Callable[..., Any]) -> tuple[bool, bool, Any]:
        """Whether the function is async, and whether it wants the context."""
        if (known := self._shapes.get(id(function))) is None:
            known = (is_async_callable(function), arity(function) == 2, function)
            self._shapes[id(function)] = known
        return known


class Denied(Exception):
    """A reviewer said no at the node named in `args`."""


def stops_the_run(error: BaseException) -> bool:
    """Whether `error` is no failure of the node's, which nothing retries, skips or recovers."""
    stops = ApprovalPending | RecoveryNeedsDecision | Denied
    return isinstance(error, stops) or not isinstance(error, Exception) or is_control_flow(error)


def most_pressing(errors: Iterable[BaseException]) -> BaseException:
    """What ends a step in which several nodes or items did not finish."""

    def urgency(error: BaseException) -> int:
        if not isinstance(error, Exception) or is_control_flow(error):
            return 0
        kinds = (RecoveryNeedsDecision, Denied | ApprovalDenied, ApprovalPending)
        return next(
            (rank for rank, kind in zip((1, 2, 4), kinds, strict=True) if isinstance(error, kind)),
            3,
        )

    errors = sorted(errors, key=urgency)
    if isinstance(errors[0], ApprovalPending):
        return ApprovalPending(
            *(r for e in errors if isinstance(e, ApprovalPending) for r in e.requests)
        )
    return errors[0]
