"""Running the calls that one reply of a loop asked for."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from agent_adapter._checks import require_count
from agent_adapter._encoding import to_text
from agent_adapter.errors import AdapterError, ApprovalPending, RecoveryNeedsDecision
from agent_adapter.runtime._ids import quick_id

from . import _pipeline, _trust
from ._batch import call_for, note_run_state, run_batch
from ._call import Call, fingerprint_of
from ._resolve import inner_id

if TYPE_CHECKING:
    from agent_adapter._calls import ToolCall, ToolResult
    from agent_adapter._context import ToolContext
    from agent_adapter._tools._registry import Registry
    from agent_adapter.approval import ApprovalRequest

    from ._history import History
    from ._scope import Scope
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
        self._parent: Call | Scope | None = ctx._call and ctx._call.inner_scope
        _trust.note_history(ctx.run, history.messages, registry)
        self.results: list[ToolResult] = []
        self.waiting: list[ApprovalRequest] = []
        self.in_doubt: list[ApprovalRequest] = []

    def id_for(self, call: ToolCall, is_used: bool) -> str:
        """The call's id, or a new one if it `is_used` or another call of the run may have it."""
        if self._parent is not None:  # the loops of a run cannot see each other's histories
            return inner_id(self._parent, to_text([call.name, call.arguments]))[0]
        return quick_id("call_") if is_used or self._is_taken(call) else call.id

    def _is_taken(self, call: ToolCall) -> bool:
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
                    self._note(calls[0], await _pipeline.run(calls[0], self._ctx))
                else:
                    results = await run_batch(calls, self._ctx, self._concurrency)
                    for call, result in zip(calls, results, strict=True):
                        self._note(call, result)
        finally:
            CONVERSATION.reset(token)
        if self.waiting:
            await note_run_state(self._setup, self._ctx, self.results[first:])

    def _note(self, call: Call, result: ToolResult) -> None:
        self.results.append(result)
        error = result.exception
        # Told that a call in doubt failed, the model would ask for the side effect again.
        if isinstance(error, ApprovalPending):
            self.waiting += error.requests
        elif isinstance(error, RecoveryNeedsDecision) and error.calls:
            self.in_doubt += error.calls
        elif call.cut_short and call.consumed and call.record and not call.spec.idempotent:
            self.in_doubt.append(call.record.request)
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
