"""The server's behaviour, apart from any web framework."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import TypedDict

from agent_adapter import Executor, Principal, Registry
from agent_adapter.approval import ApprovalStore, DeferredApproval
from agent_adapter.authoring import (
    checks_types,
    log_failure,
    require_amount,
    require_count,
    require_methods,
    require_type,
)
from agent_adapter.cache import CachePort
from agent_adapter.cost import LedgerPort
from agent_adapter.errors import AdapterError, ConfigError
from agent_adapter.exec import default_executor
from agent_adapter.inbox import DecisionAuthorizer
from agent_adapter.integrations.base.serving import (
    BODY_TIMEOUT_S,
    MAX_BODY_BYTES,
    RequestRefused,
    choice,
)
from agent_adapter.state import Key, StateLike, failing_closed

from ._approvals import Desk
from ._auth import Authenticator, Authorizer
from ._callers import RunOwners
from ._gate import ANONYMOUS, Gate
from ._keys import Keys
from ._log import log, principal_ref
from ._messages import RequestInfo, ServiceResponse
from ._oauth._browser import LOGOUT
from ._oauth._connecting import UpstreamLogins, connecting_routes
from ._oauth._routes import sign_in_routes
from ._openapi._document import document_for
from ._ports._events import EventStream, MemoryEventStream
from ._ports._idempotency import IdempotencyStore
from ._ports._key_stores import as_store
from ._problems import TryLater, problem_response
from ._routes import Asked, Route, Router
from ._runs import Runs
from ._tools import Tools


class ServiceOptions(TypedDict, total=False):
    """The keywords of `ToolService`."""

    executor: Executor | None
    approvals: ApprovalStore | None
    events: EventStream | None
    ledger: LedgerPort | None
    idempotency: IdempotencyStore | CachePort | None
    authenticate: Authenticator | None
    authorize: Authorizer | None
    authorize_decision: DecisionAuthorizer | None
    allow_anonymous: bool
    idempotency_ttl: float
    title: str
    version: str
    allow_anonymous_public: bool
    allowed_hosts: Iterable[str] | None
    allowed_origins: Iterable[str]
    max_body_bytes: int
    body_timeout_s: float
    stream_timeout_s: float
    max_streams: int
    state: StateLike | None
    default_run_id: str | Callable[[], str]
    sign_out_url: str
    upstream_logins: UpstreamLogins
    named_runs: bool | Callable[[], bool]


@checks_types
class ToolService:
    """The HTTP tool server behind `handle(request, body)`.

    Args:
        registry: The tools; those that target `http` are served.
        executor: Runs every call; by default, the default executor.
        state: A file's path, a store's URL or a store, in which workers share parked calls, runs,
            keys and tasks; by default, the executor's.
        approvals: Where parked calls wait; by default, in the store of the executor's port.
        events: Keeps run events; by default, in this process.
        ledger: Replaces the executor's.
        idempotency: Keeps idempotency keys and who owns each run, in place of `state`.
        authenticate: Says who sent a request: a `SignIn`, `bearer_auth(...)` or your function.
        authorize: Says whether a caller may see a tool (no arguments), or make a call.
        authorize_decision: Says who may decide a call, in place of `APPROVER_SCOPE`.
        allow_anonymous: Serve this machine with no authentication.
        idempotency_ttl: The seconds for which a key, and a run id that a client chose, are held.
        title: The OpenAPI document's.
        version: The OpenAPI document's.
        allow_anonymous_public: Serve anyone with no authentication.
        allowed_hosts: The names in a Host header; by default any, or loopback's when anonymous.
        allowed_origins: Pages that may call it, besides its own.
        max_body_bytes: A larger body is a 413.
        body_timeout_s: A slower body is a 408.
        stream_timeout_s: When an event stream ends; its client can go on where it was.
        max_streams: How many event streams one caller may have open on a worker.
        default_run_id: The run of each caller's calls that name none, or a function that gives
            it; by default, a new one each.
        named_runs: Whether a REST client may name its run and its thread, or a function that says
            so. If not, every call is in `default_run_id`, so no client can begin its limits again.
        sign_out_url: Where `/review` sends a reviewer to end a login that is in a cookie.
        upstream_logins: Those whose links it serves, or a function that gives the current ones.
    """

    def __init__(
        self,
        registry: Registry,
        *,
        executor: Executor | None = None,
        approvals: ApprovalStore | None = None,
        events: EventStream | None = None,
        ledger: LedgerPort | None = None,
        idempotency: IdempotencyStore | CachePort | None = None,
        authenticate: Authenticator | None = None,
        authorize: Authorizer | None = None,
        authorize_decision: DecisionAuthorizer | None = None,
        allow_anonymous: bool = False,
        idempotency_ttl: float = 86400,
        title: str = "agent-adapter tools",
        version: str = "1",
        allow_anonymous_public: bool = False,
        allowed_hosts: Iterable[str] | None = None,
        allowed_origins: Iterable[str] = (),
        max_body_bytes: int = MAX_BODY_BYTES,
        body_timeout_s: float = BODY_TIMEOUT_S,
        stream_timeout_s: float = 300.0,
        max_streams: int = 100,
        state: StateLike | None = None,
        default_run_id: str | Callable[[], str] = "",
        sign_out_url: str = "",
        upstream_logins: UpstreamLogins = (),
        named_runs: bool | Callable[[], bool] = True,
    ) -> None:
        self.max_body_bytes = require_count("max_body_bytes", max_body_bytes)
        self.body_timeout_s = require_amount("body_timeout_s", body_timeout_s)
        self._title, self._version = title, version
        self.executor, reviewing = _executors(registry, executor, state, approvals, ledger)
        self.gate = gate = Gate(
            authenticate,
            allow_anonymous,
            allow_anonymous_public,
            allowed_hosts,
            allowed_origins,
            self.executor,
        )
        if gate.browser is not None:
            sign_out_url = sign_out_url or gate.browser.sign_in.url + LOGOUT
        ttl = require_amount("idempotency_ttl", idempotency_ttl)
        # In memory these are two stores, so that a flood of runs leaves room for keys.
        keys, runs_kept = (Keys(as_store(idempotency, self.executor.state), ttl) for _ in range(2))
        owners = RunOwners(runs_kept, default_run_id, named_runs)
        events = require_methods("events", events, "emit", "subscribe") or MemoryEventStream()
        self.runs = runs = Runs(
            events,
            self.executor.ledger,
            owners,
            require_amount("stream_timeout_s", stream_timeout_s),
            require_count("max_streams", max_streams),
        )
        if events not in self.executor.sink.sinks:
            self.executor.add_sink(events)
        desk = Desk(
            reviewing, authorize_decision, require_type("sign_out_url", sign_out_url, str), keys
        )
        self.tool_routes = tools = Tools(self.executor, owners, keys, desk, authorize)
        self.router = Router(
            Route("/tools/{name}/call", "POST", tools.call),
            Route("/tools/{name}", "GET", tools.describe),
            Route("/tools", "GET", tools.catalogue),
            Route("/runs/{run_id}/events", "GET", runs.events),
            Route("/runs/{run_id}/ledger", "GET", runs.ledger),
            *desk.routes(gate.browser),
            *(sign_in_routes(gate.sign_in, gate.browser) if gate.sign_in else ()),
            *connecting_routes(upstream_logins, gate.browser),
            Route("/openapi.json", "GET", self._openapi),
            Route("/healthz", "GET", _health, is_public=True),
            Route("/readyz", "GET", self._readiness, is_public=True),
        )
        self.is_ready: Callable[[], bool] = lambda: True

    async def handle(
        self, request: RequestInfo, body: bytes | Callable[[], Awaitable[bytes]] = b""
    ) -> ServiceResponse:
        """The response to `request`; a failure is a response too.

        A `body` that is a function is awaited only once the caller is known.

        Args:
            request: The HTTP request.
            body: The request's bytes, or a function that reads them.
        """
        principal, route = None, None
        try:
            self.gate.check_source(request)
            if (found := self.router.find(request.path)) is None:
                message = "there is no such route; GET /openapi.json lists them"
                raise RequestRefused(message, status=404, kind="not-found")
            route, name = found
            if request.method != route.method:
                return _wrong_method(route)
            principal = None if route.is_public else await self.gate.identify(request)
            data = b"" if principal is None or route.method == "GET" else await self._read(body)
            response = await route.handler(Asked(request, principal or ANONYMOUS, name, data))
        except Exception as error:
            response = failure_response(error)
        if log.isEnabledFor(logging.INFO):
            _log_request(route, response, principal)
        return response

    async def _read(self, body: bytes | Callable[[], Awaitable[bytes]]) -> bytes:
        data = await body() if callable(body) else body
        if len(data) > (limit := self.max_body_bytes):
            message = f"the body is larger than the limit of {limit} bytes (max_body_bytes)"
            raise RequestRefused(message, status=413, kind="payload-too-large")
        return data

    async def _openapi(self, asked: Asked) -> ServiceResponse:
        request = asked.request
        dialect = choice("dialect", request.query.get("dialect", "3.1"), "3.1", "3.0")
        specs = await self.tool_routes.visible_to(asked.principal)
        base = request.scope.get("root_path") or None
        is_open = self.gate.is_anonymous
        document = document_for(specs, self._title, self._version, base, dialect, is_open)
        return ServiceResponse(200, document)

    async def _readiness(self, asked: Asked) -> ServiceResponse:
        if not self.is_ready():
            raise TryLater("the server is starting or stopping", status=503, kind="not-ready")
        if (state := self.executor.state) is not None:
            with failing_closed():
                await state.get([Key("ready", "probe")])
        return ServiceResponse(200, {"status": "ready"})


def failure_response(error: Exception) -> ServiceResponse:
    response = problem_response(error)
    if response.status == 500 or not isinstance(error, AdapterError):
        log_failure(log, "a request", error)
    return response


async def _health(asked: Asked) -> ServiceResponse:
    return ServiceResponse(200, {"status": "ok"})


def _wrong_method(route: Route) -> ServiceResponse:
    message = f"{route.template} takes {route.method}"
    response = problem_response(RequestRefused(message, status=405, kind="method-not-allowed"))
    response.headers = {"allow": route.method}
    return response


def _log_request(route: Route | None, response: ServiceResponse, who: Principal | None) -> None:
    # The template, since a path holds ids that a client chose.
    what = "(no route)" if route is None else f"{route.method} {route.template}"
    log.info("%s %d principal_ref=%s", what, response.status, principal_ref(who))


def _executors(
    registry: Registry,
    executor: Executor | None,
    state: StateLike | None,
    approvals: ApprovalStore | None,
    ledger: LedgerPort | None,
) -> tuple[Executor, Executor]:
    """The executor for calls, and the one for decisions."""
    base = require_type("executor", default_executor() if executor is None else executor, Executor)
    calling = base.derive(registry=require_type("registry", registry, Registry), ledger=ledger)
    if state is not None:
        port = DeferredApproval(approvals) if approvals is not None and not base.approval else None
        calling = base = calling.derive(state=state, approval=port)
    own: ApprovalStore | None = getattr(base.approval, "store", None)
    if approvals is None or approvals is own:
        return calling, calling
    if own is not None:
        raise ConfigError(
            "approvals= is not the store in which the executor parks its calls: leave it out"
        )
    reviewing = calling.derive(approval=DeferredApproval(approvals))
    return (reviewing if base.approval is None else calling), reviewing
