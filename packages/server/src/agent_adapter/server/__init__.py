"""The HTTP tool server: a registry over REST, with run events, approvals, OpenAPI and MCP."""

from agent_adapter import Principal
from agent_adapter.inbox import APPROVER_SCOPE, DecisionAuthorizer, is_invoker

from ._app import create_app
from ._auth import Authenticator, Authorizer, TokenVerifier, bearer_auth
from ._lifespan import Readiness
from ._log import set_log_key
from ._messages import RequestInfo, ServiceResponse
from ._oauth._browser import BrowserLogin
from ._oauth._sign_in import SignIn
from ._oauth._upstream import UpstreamLogin
from ._openapi._document import openapi_document
from ._ports._events import EventStream, MemoryEventStream
from ._ports._idempotency import Claim, IdempotencyStore, StateIdempotencyStore, Stored
from ._ports._key_stores import (
    MemoryIdempotencyStore,
    RedisIdempotencyStore,
    SQLAlchemyIdempotencyStore,
)
from ._problems import PROBLEM_MEDIA_TYPE, Problem, problem_for
from ._serve import serve
from ._service import ToolService
from ._wsgi import create_wsgi_app

__all__ = [
    "APPROVER_SCOPE",
    "PROBLEM_MEDIA_TYPE",
    "Authenticator",
    "Authorizer",
    "BrowserLogin",
    "Claim",
    "DecisionAuthorizer",
    "EventStream",
    "IdempotencyStore",
    "MemoryEventStream",
    "MemoryIdempotencyStore",
    "Principal",
    "Problem",
    "Readiness",
    "RedisIdempotencyStore",
    "RequestInfo",
    "SQLAlchemyIdempotencyStore",
    "ServiceResponse",
    "SignIn",
    "StateIdempotencyStore",
    "Stored",
    "TokenVerifier",
    "ToolService",
    "UpstreamLogin",
    "bearer_auth",
    "create_app",
    "create_wsgi_app",
    "is_invoker",
    "openapi_document",
    "problem_for",
    "serve",
    "set_log_key",
]
