"""Running the calls that one reply of a loop asked for."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from agent_adapter._checks import require_count
from agent_adapter.errors import AdapterError, ApprovalPending, RecoveryNeedsDecision

from . import _pipeline
from ._batch import call_for, note_run_state, run_batch
from ._call import fingerprint_of

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall, ToolResult
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalRequest

    from ._history import History
    from ._setup import Setup

CONVERSATION: ContextVar[History | None] = ContextVar("agent_adapter.conversation", default=None)
"""The history of the innermost loop, while its calls run."""


class Turns:
    def __init__(
        self,
        setup: Setup,
        registry: Registry,
        ctx: ToolContext,
        history: History,
        concurrency: int | None,
    ) -> None:
        self._setup = setup
        self._registry = registry
        self._ctx = ctx
        self._history = history
        self._concurrency = concurrency
        if concurrency is not None:
            require_count("concurrency", concurrency)
        self._is_nested = ctx._call is not None
        self.results: list[ToolResult] = []
        self.waiting: list[ApprovalRequest] = []

    def is_taken(self, call: ToolCall) -> bool:
        """Whether another call of the run may have this call's id."""
        if self._is_nested:  # the loops of a run cannot see each other's histories
            return True
        if (note := self._ctx.run._calls.get(call.id)) is None:
            return False
        try:
            spec = self._registry.get(call.name)
            return bool(
                note.fingerprint != fingerprint_of(spec.name, spec.bind(call.arguments).json)
            )
        except AdapterError:
            return True

    async def run(self) -> None:
        """Run the unanswered calls; one that parks or is in doubt stays unanswered."""
        first = len(self.results)
        token = CONVERSATION.set(self._history)
        try:
            for group in self._groups(self._history.unanswered):
                calls = [call_for(self._setup, call, self._registry) for call in group]
                if len(calls) == 1:
                    self._note(await _pipeline.run(calls[0], self._ctx))
                else:
                    for result in await run_batch(calls, self._ctx, self._concurrency):
                        self._note(result)
        finally:
            CONVERSATION.reset(token)
        if self.waiting:
            await note_run_state(self._setup, self._ctx, self.results[first:])

    def _note(self, result: ToolResult) -> None:
        self.results.append(result)
        if isinstance(result.exception, ApprovalPending):
            self.waiting += result.exception.requests
        elif isinstance(result.exception, RecoveryNeedsDecision) and result.exception.calls:
            # Told of a failure, the model would ask for the side effect again.
            self.waiting += result.exception.calls
        else:
            self._history.add_result(result)

    def _groups(self, calls: list[ToolCall]) -> list[list[ToolCall]]:
        if len(calls) == 1 or self._concurrency is not None:
            return [calls]
        groups: list[list[ToolCall]] = []
        last_was_safe = False
        for call in calls:
            is_safe = call.name in self._registry and self._registry.get(call.name).parallel_safe
            if is_safe and last_was_safe:
                groups[-1].append(call)
            else:
                groups.append([call])
            last_was_safe = is_safe
        return groups
