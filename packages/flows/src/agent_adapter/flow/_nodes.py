"""One visit to a node: its pause, hooks, cache, timeout and retries."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from agent_adapter.authoring import log_failure, to_jsonable
from agent_adapter.authoring.calls import CURRENT
from agent_adapter.authoring.runners import is_heard, values_of
from agent_adapter.errors import (
    AdapterError,
    ApprovalAlreadyUsed,
    ApprovalDenied,
    ErrorInfo,
    FlowError,
    GuardrailBlocked,
    ToolFailed,
)
from agent_adapter.hooks import NodeInvocation, redact
from agent_adapter.tracing import EventType, emit, make_event

from ._merge import validated
from ._node_tools import NodeScope
from ._pauses import approval_for
from ._run import Denied, stops_the_run
from ._work import call_function, call_tool, fan_out

if TYPE_CHECKING:
    from agent_adapter import ToolContext

    from ._graph import FlowGraph, NodeSpec
    from ._run import Run

Updates = dict[str, Any]
RunChild = Callable[[NodeScope, "FlowGraph", Any], Awaitable[Updates]]
_log = logging.getLogger("agent_adapter.flow")


class Visit:
    __slots__ = ("cached", "edits", "graph", "node", "outer", "run", "run_child", "scope", "state")

    def __init__(
        self,
        run: Run,
        graph: FlowGraph,
        node: NodeSpec,
        id: str,
        state: Any,
        outer: ToolContext,
        run_child: RunChild,
    ) -> None:
        self.run, self.graph, self.node, self.state = run, graph, node, state
        self.outer, self.run_child = outer, run_child
        around = outer.scope and outer.scope.numbering
        self.scope = NodeScope(id, outer, run, node, bool(around and around.is_retry))
        self.edits: Updates = {}
        """What a reviewer set in the state; the merge rules do not apply to it."""
        self.cached = False

    async def updates(self) -> Updates:
        """The node's updates; or a `FlowError`, or whatever pauses or ends the run."""
        node, ctx, rules = self.node, self.scope.ctx, self.run.rules
        token, began, heard = CURRENT.set(ctx), perf_counter(), is_heard(ctx.sink)
        inv = (
            NodeInvocation(self.graph.name, node.name, self.state, ctx) if rules.has_hooks else None
        )
        outcome: Any = None
        if heard:
            self._emit(EventType.NODE_START, kind=node.kind)
        try:
            if node.pause:
                await self._wait_for_approval(inv)
            outcome = await (
                self._attempts() if inv is None and node.cache is None else self._guarded(inv)
            )
            self.edits |= self.scope.edits or {}
            return outcome  # type: ignore[no-any-return]
        except BaseException as error:
            outcome = self._ours(error)
            if outcome is error:
                raise
            raise outcome from error
        finally:
            self.scope.is_closed = True
            if heard:
                self._announce_end(outcome, (perf_counter() - began) * 1000)
            if inv is not None:
                await rules.on_end.notify(inv, outcome)
            CURRENT.reset(token)

    async def _wait_for_approval(self, inv: NodeInvocation | None) -> None:
        if edits := await approval_for(self.scope, self.graph, self.state):
            self.state = validated(type(self.state), values_of(self.state) | self._checked(edits))
            self.edits = {name: getattr(self.state, name) for name in edits}
            if inv is not None:
                inv.state = self.state

    async def _guarded(self, inv: NodeInvocation | None) -> Updates:
        rules, slot = self.run.rules, None
        if inv is not None and (skip := await rules.before.first(inv)) is not None:
            return self._checked(skip.value)
        updates = None
        if self.node.cache is not None and (port := self.scope.ctx.cache) is not None:
            from ._node_cache import NodeSlot

            slot = NodeSlot(self.scope, self.graph, self.state, port)
            updates = await slot.read()
            self.cached = updates is not None
        try:
            updates = await self._attempts() if updates is None else updates
        except Exception as error:
            if (
                inv is None
                or stops_the_run(error)
                or isinstance(error, ApprovalDenied | GuardrailBlocked)
            ):
                raise
            if (recovery := await rules.on_error.first(inv, error)) is None:
                raise
            updates, slot = self._checked(recovery.value), None
        accepted = (
            updates if inv is None else self._checked(await rules.after.thread(inv, dict(updates)))
        )
        if slot is not None and not self.cached:
            await slot.write(updates)
        return accepted

    async def _attempts(self) -> Updates:
        node, attempt = self.node, 0
        while True:
            attempt += 1
            try:
                return self._checked(
                    await (self._act() if node.timeout is None else self._in_time())
                )
            except Exception as error:
                if attempt > node.retries or not _is_worth_retrying(error):
                    raise
                self.scope.is_closed, setup = True, self.run.rules.executor.setup
                delay, kind = (
                    setup.backoff.delay(attempt, setup.rng()),
                    ErrorInfo.from_exception(error).kind,
                )
                self._emit(EventType.NODE_RETRY, attempt=attempt, delay_s=delay, error_kind=kind)
                await setup.sleep(delay)
                self.scope = NodeScope(self.scope.id, self.outer, self.run, node, True)
                CURRENT.set(self.scope.ctx)

    async def _in_time(self) -> Any:
        try:
            async with asyncio.timeout(self.node.timeout) as deadline:
                return await self._act()
        except TimeoutError as cause:
            if not deadline.expired():
                raise
            error = self._error(f"timed out after {self.node.timeout:g} s")
            error.retryable = True
            raise error from cause

    def _act(self) -> Awaitable[Any]:
        kind, action = self.node.kind, self.node.action
        if kind == "fn":
            return call_function(self.scope, action, self.state)
        if kind == "call":
            return call_tool(self.scope, action, self.state)
        if kind == "map":
            return fan_out(self.scope, action, self.state)
        if kind == "join":
            return (
                asyncio.sleep(0)
                if action.fn is None
                else call_function(self.scope, action.fn, self.state)
            )
        return self.run_child(self.scope, self.graph, self.state)

    def _checked(self, returned: Any) -> Updates:
        if type(returned) is not dict:
            if isinstance(returned, self.graph.state_model):
                raise self._error(
                    "returned the state: return only the fields that it changes, as a dict"
                )
            if returned is not None and not isinstance(returned, Mapping | BaseModel):
                raise self._error(
                    f"must return a dict of updates or None, got {type(returned).__name__}"
                )
            returned = dict(returned or {})
        if not returned.keys() <= self.graph.rules.keys():
            unknown = [name for name in returned if name not in self.graph.rules]
            raise self._error(
                f"set {unknown}, which {self.graph.state_model.__name__} does not have"
            )
        return returned  # type: ignore[no-any-return]

    def _error(self, problem: str) -> FlowError:
        flow, node = self.graph.name, self.node.name
        return FlowError(f"node {node!r} of flow {flow!r} {problem}", flow=flow, node=node)

    def _ours(self, error: BaseException) -> BaseException:
        if isinstance(error, Denied) and self.node.child is not None:
            return Denied(f"{self.node.name}/{error}")
        if stops_the_run(error) or isinstance(error, ApprovalAlreadyUsed):
            return error
        if isinstance(error, FlowError) and error.node:
            return error
        if isinstance(error, ApprovalDenied):
            return Denied(self.node.name)
        if not isinstance(error, AdapterError):
            log_failure(_log, f"node {self.node.name!r}", error)
        return self._error(f"failed: {ErrorInfo.from_exception(error).message}")

    def _announce_end(self, outcome: Any, latency_ms: float) -> None:
        if not isinstance(outcome, BaseException):
            traced = {"updates": redact(to_jsonable(outcome))} if self.run.rules.trace_state else {}
            return self._emit(
                EventType.NODE_FINISH, latency_ms=latency_ms, cached=self.cached, **traced
            )
        kind = (
            ApprovalDenied.kind
            if isinstance(outcome, Denied)
            else getattr(outcome, "kind", "cancelled")
        )
        return self._emit(EventType.NODE_ERROR, latency_ms=latency_ms, error_kind=kind)

    def _emit(self, type: str, **data: Any) -> None:
        ctx = self.scope.ctx
        emit(ctx.sink, make_event(type, ctx, flow=self.graph.name, node=self.node.name, **data))


def _is_worth_retrying(error: BaseException) -> bool:
    if stops_the_run(error):
        return False
    if isinstance(error, FlowError) and not error.retryable and error.__cause__ is not None:
        return error.node != "" and _is_worth_retrying(error.__cause__)
    return not isinstance(error, AdapterError) or error.retryable or isinstance(error, ToolFailed)
