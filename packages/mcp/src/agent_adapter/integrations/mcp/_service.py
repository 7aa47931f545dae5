"""The handlers of `tools/list` and `tools/call`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mcp import MCPError
from mcp.types import INVALID_PARAMS, LOG_LEVEL_META_KEY, CallToolRequestParams, ListToolsResult
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from agent_adapter import Executor, Registry, ToolContext, ToolSpec
from agent_adapter.approval import ApprovalDecision, ApprovalRequest, AutoDeny
from agent_adapter.cache import digest
from agent_adapter.errors import ToolNotFound
from agent_adapter.exec import default_executor
from agent_adapter.integrations.base import (
    ToolRunner,
    WaitingRoom,
    exportable,
    parked_run,
    report_unserved,
)
from agent_adapter.state import StateStore

from ._call import Call, stop
from ._callers import Callers, Request
from ._exchange import EXCHANGE, Exchange
from ._forms import elicitation
from ._mailbox import Mailbox
from ._meta import CALL_ID_META, RUN_ID_META
from ._progress import Progress
from ._relay.audience import Audience
from ._relay.peer import LEVELS, PEER, Peer
from ._relay.rounds import Rounds
from ._remote import RemoteTool
from ._results import ServedTool, Wire, error_result
from ._sessions import CANCELS_ONCE, SESSION_HEADER
from ._tasks import Tasks, accepts_tasks
from ._tools import TARGET

ANSWER_WITHIN_S = 600.0
_MAX_ID_LENGTH = 200
_CANNOT_ASK = AutoDeny(
    reason="this server asks the client's user, and this client cannot be asked: it must support "
    "elicitation, and before 2026-07-28 it needs stdio or a session with streamed responses"
)


@dataclass
class Service:
    registry: Registry
    executor: ToolRunner | None
    callers: Callers
    client_port: WaitingRoom | None
    run_id: Callable[[Request], str] | None
    approval_wait_s: Callable[[], float]
    may_rejoin: Callable[[str], bool] | None
    is_stopping: Callable[[], bool]
    audience: Audience | None
    tasks: Tasks | None = None
    _served: dict[str, ServedTool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.mailbox = Mailbox(self.state)
        self._rounds = Rounds(self.mailbox)

    def _current(self, name: str) -> ServedTool | None:
        return self._tool(self.registry.get(name)) if name in self.registry else None

    def _spec(self, name: str) -> ToolSpec | None:
        spec = self.registry.get(name) if name in self.registry else None
        return spec if spec and (spec.targets is None or TARGET in spec.targets) else None

    def input_schema(self, name: str) -> dict[str, Any] | None:
        spec = self._spec(name)
        # The SDK walks the schema on every call, looking for arguments that go in headers too.
        return spec.parameters if spec and self._tool(spec).has_headers else None

    def _tool(self, spec: ToolSpec) -> ServedTool:
        tool = self._served.get(spec.name)
        if tool is None or tool.spec is not spec:
            if len(self._served) > 2 * len(self.registry):
                self._served = {k: v for k, v in self._served.items() if k in self.registry}
            tool = self._served[spec.name] = ServedTool(spec)
            if self.audience is not None and isinstance(spec.func, RemoteTool):
                # Not `execution`, since the tasks of 2025-11-25 are not passed on.
                own = {"name": spec.name, "execution": None}
                tool.definition = spec.func.tool.model_copy(update=own)
        return tool

    async def context(self, request: Request) -> ToolContext:
        principal = await self.callers.identify(request)
        run_id = self.run_id(request) if self.run_id else _id_in(request, RUN_ID_META)
        ctx = ToolContext(run_id, _id_in(request, CALL_ID_META), principal=principal)
        if self.audience is not None:
            if ctx.call_id and (named := _id_in(request, RUN_ID_META)) not in ("", run_id):
                # A client's conversations share this run, and their models reuse ids.
                ctx.call_id = f"call_{digest([named, ctx.call_id])[:32]}"
            level = (request.meta or {}).get(LOG_LEVEL_META_KEY)
            if request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                listener = self.audience.find(ctx.owner, session_of(request))
                level = "debug" if listener is None else listener.level
            ctx.extras[PEER] = Peer(request, level if level in LEVELS else None)
        return ctx

    async def relaying(
        self, request: Request, work: Callable[[ToolContext], Coroutine[Any, Any, Wire]]
    ) -> Wire:
        """Do `work`, with a way for a server behind this one to ask the client."""
        ctx = await self.context(request)
        if (peer := Peer.of(ctx)) is None:
            return await work(ctx)
        return await self._rounds.run(peer, ctx.owner, partial(work, ctx))

    async def outcome_of(
        self, request: Request, spec: ToolSpec, arguments: Wire, ctx: ToolContext
    ) -> Any:
        """The value or the error of a spec that stands for a prompt or a resource."""
        call = self._call(request, spec, arguments, ctx)
        await self._rejoin(call)
        await self._run(request, call)
        return call.outcome

    async def list_tools(self, request: Request, _: object) -> ListToolsResult:
        specs = exportable(self.registry, TARGET, self.executor, await self.context(request))
        return ListToolsResult(tools=[self._tool(spec).definition for spec in specs])

    async def call_tool(self, request: Request, params: CallToolRequestParams) -> Wire:
        return await self.relaying(request, partial(self._call_tool, request, params))

    async def _call_tool(
        self, request: Request, params: CallToolRequestParams, ctx: ToolContext
    ) -> Wire:
        if (spec := self._spec(params.name)) is None:
            try:  # the error lists the tools, so it comes from those that the caller may see
                spec = Registry(exportable(self.registry, TARGET, self.executor, ctx)).get(
                    params.name
                )
            except ToolNotFound as error:
                report_unserved(self.executor, params.name, ctx)
                return error_result(error)
        call = self._call(request, spec, params.arguments or {}, ctx)
        if params.request_state is not None and call.can_ask:
            await self._take_answer(call, params)
        elif not (ctx.call_id or call.asks_client) and call.store is not None:
            await self._rejoin(call)
        result = await self._run(request, call)
        if (peer := Peer.of(ctx)) and (reply := peer.unchanged(call.outcome)):
            return call.noticed(reply)
        if call.parked is None or result["resultType"] == "task":
            return result
        if not (
            call.is_for_client(call.parked) and request.protocol_version in MODERN_PROTOCOL_VERSIONS
        ):
            return result
        key = call.parked.approval_id
        return {
            "resultType": "input_required",
            "inputRequests": {key: elicitation(call.parked)},
            "requestState": json.dumps([ctx.owner, call.ctx.run_id, call.ctx.call_id, key]),
        }

    async def _rejoin(self, call: Call) -> None:
        """Most clients send no ids, and come back by making the same call again."""
        spec, ctx = call.tool.spec, call.ctx
        if ctx.run_id and (
            self.may_rejoin is None or (spec.effects == "read" and not spec.confirm)
        ):
            return
        found = await parked_run(spec, call.arguments, call.runner, ctx)
        if found and (not ctx.run_id or (self.may_rejoin and self.may_rejoin(found))):
            ctx.run_id, call.is_back = found, True

    def state(self) -> StateStore | None:
        return getattr(
            default_executor() if self.executor is None else self.executor, "state", None
        )

    def remake(
        self, request: Request, name: str, arguments: dict[str, Any], ctx: ToolContext
    ) -> Call | None:
        spec = self._spec(name)
        return None if spec is None else self._call(request, spec, arguments, ctx)

    def _call(
        self, request: Request, spec: ToolSpec, arguments: dict[str, Any], ctx: ToolContext
    ) -> Call:
        runner = default_executor() if self.executor is None else self.executor
        asks = self.client_port is not None and _can_ask(request)
        if self.client_port is not None:
            assert isinstance(runner, Executor)
            runner = runner.derive(
                approval=self.client_port.port_for(runner) if asks else _CANNOT_ASK
            )
        if self.tasks is not None and accepts_tasks(request) and isinstance(runner, Executor):
            runner = runner.derive(records_undeclared=True)  # for a worker that takes it over
        parks = isinstance(runner, Executor) and runner.setup.deferred is not None
        can_ask = parks and _can_ask(request)
        return Call(self._tool(spec), arguments, ctx, runner, asks, can_ask, current=self._current)

    async def _take_answer(self, call: Call, params: CallToolRequestParams) -> None:
        # The SDK has unsealed the state, and checked that it is for this tool and these arguments.
        try:
            owner, run_id, call_id, key = json.loads(params.request_state or "")
        except (ValueError, TypeError):
            owner = None
        if owner != call.ctx.owner:
            raise MCPError(INVALID_PARAMS, "Invalid or expired requestState")
        call.ctx.run_id, call.ctx.call_id = run_id, call_id
        if (answer := (params.input_responses or {}).get(key)) is not None:
            await call.take_reply(key, answer.model_dump())

    async def _run(self, request: Request, call: Call) -> Wire:
        if self.tasks is not None and accepts_tasks(request):
            call.ctx.sink = reports = Progress()
            return await self.tasks.run(request, call, reports)
        progress = Progress() if "progress_token" in (request.meta or ()) else None
        call.ctx.sink = progress
        began = asyncio.get_running_loop().time()

        exchange: Exchange | None = getattr(request.request, "scope", {}).get(EXCHANGE)

        def until() -> float:
            # Its request stays in the store, for the client's identical call to take up.
            is_over = self.is_stopping() or (exchange is not None and exchange.is_gone)
            return began if is_over else began + self.approval_wait_s()

        async def wait(parked: ApprovalRequest) -> bool:
            if call.is_for_client(parked):
                return await _ask_in_session(request, call, parked)
            if not await call.hold(parked, until):
                return False
            # A cancellation that another worker took may not have been seen yet.
            return exchange is None or not (exchange.is_gone or await exchange.is_cancelled())

        if progress is None and CANCELS_ONCE in getattr(request.request, "scope", ()):
            return await call.run(wait)  # it needs no task to shelter its clean-up
        work = asyncio.create_task(call.run(wait))
        try:
            if progress is not None:
                await progress.relay(request.session, work)
            return await asyncio.shield(work)
        except BaseException:
            await stop(work)
            raise


def session_of(request: Request) -> str:
    return "" if request.request is None else str(request.request.headers.get(SESSION_HEADER, ""))


def _id_in(request: Request, key: str) -> str:
    id = request.meta.get(key, "") if request.meta else ""
    if not isinstance(id, str) or len(id) > _MAX_ID_LENGTH or not id.isprintable():
        limit = f"printable text of at most {_MAX_ID_LENGTH} characters"
        raise MCPError(INVALID_PARAMS, f"_meta[{key!r}] must be {limit}")
    return id


def _can_ask(request: Request) -> bool:
    elicitation = getattr(request.session.client_capabilities, "elicitation", None)
    if elicitation is None or (elicitation.form is None and elicitation.url is not None):
        return False
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS or request.session.can_send_request


async def _ask_in_session(request: Request, call: Call, parked: ApprovalRequest) -> bool:
    if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return False  # the question goes back as the result
    asked = elicitation(parked)["params"]
    try:
        async with asyncio.timeout(ANSWER_WITHIN_S):
            answer = await request.session.elicit_form(
                asked["message"], asked["requestedSchema"], request.request_id
            )
    except (MCPError, ValueError):  # nobody has said no, so the call is only left waiting
        return False
    except TimeoutError:
        silence = ApprovalDecision(approved=False, reason="the client gave no answer")
        await call.decide(parked.approval_id, silence)
        return True
    return await call.take_reply(parked.approval_id, answer.model_dump())
