"""Running the calls that one reply of a loop asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_adapter._calls import ToolCall
from agent_adapter._checks import require_count
from agent_adapter._context import ToolContext
from agent_adapter._digest import call_digest
from agent_adapter._encoding import to_text
from agent_adapter._results import ToolResult
from agent_adapter._tools._registry import Registry
from agent_adapter.errors import (
    AdapterError,
    ApprovalPending,
    ConfigError,
    RecoveryNeedsDecision,
    StoreUnavailable,
)
from agent_adapter.runtime._ids import quick_id

from .._call.identity import quick_hash
from .._call.path import perform
from .._call.routes import stage
from .._many.batch import ask_for, note_run_state, run_batch
from .._runs.trust import mark_untrusted, sources_in
from .._setup import Setup
from .current import CONVERSATION
from .history import History

if TYPE_CHECKING:
    from agent_adapter.approval import ApprovalRequest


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
        self.ctx = ctx
        self._history = history
        self._concurrency = concurrency
        if concurrency is not None:
            require_count("concurrency", concurrency)
        self._around = ctx.scope and ctx.scope.numbering
        history.untrusted |= sources_in(history.messages, registry, setup.registry)
        mark_untrusted(ctx.run, history.untrusted)
        self.results: list[ToolResult] = []
        self.waiting: list[ApprovalRequest] = []
        self.in_doubt: list[ApprovalRequest] = []
        self._held_back: tuple[str, ...] = ()
        self._outage: BaseException | None = None

    async def taken_ids(self, calls: tuple[ToolCall, ...]) -> set[str]:
        """The ids in a new reply under which the run has other calls, from any conversation."""
        if self._around is not None:
            return set()
        seen, taken = self.ctx.run.seen or {}, set()
        for call in calls:
            is_taken = call.id in seen and seen[call.id] != self._digests(call)[0]
            if is_taken or (self._setup.has_records and await self._is_on_record(call)):
                taken.add(call.id)
        return taken

    def id_for(self, call: ToolCall, is_used: bool) -> str:
        """The call's id, or a new one if it `is_used`."""
        if self._around is not None:  # the loops of a run cannot see each other's histories
            return self._around.inner_id(to_text([call.name, call.arguments]))[0]
        return quick_id("call_") if is_used else call.id

    async def run(self) -> None:
        """Run the unanswered calls; one that parks or is in doubt stays unanswered."""
        first = len(self.results)
        token = CONVERSATION.set(self._history)
        try:
            for group in self._groups(self._history.unanswered):
                if self.waiting or self.in_doubt:
                    await self._ask_ahead(group)
                    continue
                if len(group) == 1:
                    ask = ask_for(group[0], self._registry)
                    ask.holds_run = True
                    self._note(await perform(self._setup, ask, self.ctx))
                else:
                    asks = [ask_for(call, self._registry) for call in group]
                    for result in await run_batch(self._setup, asks, self.ctx, self._concurrency):
                        self._note(result)
                if self._outage is not None:
                    raise self._outage
        finally:
            CONVERSATION.reset(token)
        if self.waiting:
            await note_run_state(self._setup, self.ctx, self.results[first:])

    async def _ask_ahead(self, calls: list[ToolCall]) -> None:
        """Calls behind one that waits must not run yet, but reviewers can decide them now."""
        setup, behind = self._setup, (*self.waiting, *self.in_doubt)[:1]
        follows = (*(r.approval_id for r in (*self.waiting, *self.in_doubt)), *self._held_back)
        for call in calls if setup.deferred is not None else ():
            spec = self._registry.get(call.name) if call.name in self._registry else None
            if spec and (spec.confirm or spec.writes or setup.policies or setup.before_tool):
                ask = ask_for(call, self._registry)
                ask.behind, ask.follows = behind, follows
                error = (result := await perform(setup, ask, self.ctx)).exception
                if not isinstance(error, ApprovalPending):  # it is refused, or has already run
                    continue
                if error.requests != behind:
                    self._note(result)
                    continue
            if spec and spec.effects != "read":
                self._held_back = ("",)

    def _note(self, result: ToolResult) -> None:
        self.results.append(result)
        error = result.exception
        # Told that any of these failed, the model would ask for the side effect again.
        if error is None:
            self._history.add_result(result)
        elif isinstance(error, ApprovalPending):
            self.waiting += error.requests
        elif isinstance(error, RecoveryNeedsDecision) and error.calls:
            self.in_doubt += error.calls
        elif result.unfinished is not None and result.attempts:
            self.in_doubt.append(result.unfinished)
        elif result.unfinished is not None or _is_outage(result):
            self._outage = error
        else:
            self._history.add_result(result)

    async def _is_on_record(self, call: ToolCall) -> bool:
        record, effect, is_lost = await stage("recall").read(self._setup, self.ctx, call.id)
        if record is None or record.consumed:
            return bool(record or effect or is_lost)
        made_as = record.request.resume_data.get("made_as") or record.args_digest
        return bool(made_as != self._digests(call)[1])  # an unused request is any such call's

    def _digests(self, call: ToolCall) -> tuple[object, str]:
        """The quick hash and the digest that the call will have."""
        try:
            spec = self._registry.get(call.name)
            arguments = spec.bind(call.arguments).json
        except AdapterError:
            return "", ""
        return quick_hash(spec.name, arguments), call_digest(spec.name, arguments)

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


def _is_outage(result: ToolResult) -> bool:
    """Whether a store could not say what is on record, which is no answer to give a model."""
    is_misconfigured = isinstance(result.exception, ConfigError) and not result.attempts
    return not result.replayed and (
        is_misconfigured or isinstance(result.exception, StoreUnavailable)
    )
