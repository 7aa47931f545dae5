"""Registering the skills of a remote agent as tools."""

from __future__ import annotations

import json
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Unpack

import httpx
from a2a.types import AgentCard, Part
from google.protobuf.json_format import MessageToDict

from agent_adapter import Registry, ToolContext, ToolSpec, spec_from_schema
from agent_adapter.authoring import (
    checks_types,
    require_amount,
    require_type,
    suggestion,
)
from agent_adapter.errors import (
    ConfigError,
    ToolDefinitionError,
    ToolError,
    ToolNotFound,
)
from agent_adapter.runtime import call_off_loop

from ._calling import AgentUnreachable, TaskWaiting, exchange
from ._card import TOOLS_EXTENSION
from ._connection import A2AConnection, Signing
from ._parts import data_part

if TYPE_CHECKING:
    from agent_adapter.authoring import ImportOptions

_Given = Mapping[str, str] | httpx.Auth | None
Credentials = Callable[[ToolContext], _Given | Awaitable[_Given]]
_CONTEXT = "_agent_adapter_ctx"
_MAX_WAITING = 1000
_FREE_TEXT = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "description": "What to ask of the agent."},
        "task_id": {"type": "string", "description": "Only to answer a task that needs input."},
    },
    "required": ["message"],
}


@checks_types
async def import_a2a(
    registry: Registry,
    connection: A2AConnection,
    *,
    prefix: str = "",
    names: Iterable[str] | None = None,
    task_timeout_s: float = 300.0,
    poll_interval_s: float = 1.0,
    credentials: Credentials | None = None,
    **policy: Unpack[ImportOptions],
) -> list[ToolSpec]:
    """Register a tool for each skill, all of them or none.

    A skill of our own servers keeps its schema; any other takes a `message`.

    Args:
        registry: Gets the tools.
        connection: From `connect_a2a`; the tools work while it is open.
        prefix: Goes before each name.
        names: The ids of the skills to take; by default, all.
        task_timeout_s: How long a task may take; then it is cancelled.
        poll_interval_s: The longest wait between polls.
        credentials: Gets each call's `ToolContext`, and returns that user's headers or
            `httpx.Auth`, in place of the connection's; None refuses the call.
        **policy: Options of `ToolSpec`, such as `confirm` or `tags`.

    Raises:
        ToolNotFound: The agent has no skill with one of the `names`.
        ConfigError: `credentials` cannot be used with this connection, or with a global cache.
    """
    require_type("registry", registry, Registry)
    require_type("connection", connection, A2AConnection)
    timing = (
        require_amount("task_timeout_s", task_timeout_s),
        require_amount("poll_interval_s", poll_interval_s),
    )
    if credentials is not None:
        if connection.rules is None:
            raise ConfigError("credentials= needs a connection from connect_a2a()")
        if policy.get("cache_scope") == "global":
            raise ConfigError(
                "cache_scope='global' would share between users what their credentials fetched; "
                "use 'run' or 'thread'"
            )
    skills = {skill.id: skill for skill in connection.card.skills}
    chosen = list(skills if names is None else [names] if isinstance(names, str) else names)
    typed, specs = _typed_skills(connection.card), []
    for id in chosen:
        if id not in skills:
            known = f"{list(skills)[:50]}{suggestion(id, skills)}"
            raise ToolNotFound(f"the agent has no skill {id!r}; it has {known}", tool=id)
        about = typed.get(id, {})
        schema = _schema_in(about, id) if id in typed else None
        hints = {"effects": about.get("effects", "write"), "idempotent": about.get("idempotent")}
        skill = _RemoteSkill(connection, id, schema, timing, credentials)
        description = skills[id].description.strip() or skills[id].name or id
        options: dict[str, Any] = {**hints, **policy, "context_param": _CONTEXT}
        specs.append(
            spec_from_schema(prefix + id, description, schema or _FREE_TEXT, skill, **options)
        )
    return registry.add_many(specs)


def _typed_skills(card: AgentCard) -> dict[str, dict[str, Any]]:
    for extension in card.capabilities.extensions:
        tools = MessageToDict(extension.params).get("tools")
        if extension.uri == TOOLS_EXTENSION and isinstance(tools, dict):
            return {id: about for id, about in tools.items() if isinstance(about, dict)}
    return {}


def _schema_in(about: dict[str, Any], id: str) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        if isinstance(schema := json.loads(about["inputSchema"]), dict):
            return schema or {"type": "object"}
    raise ToolDefinitionError(
        f"the card's schema for skill {id!r} is not a JSON object; names= can leave it out"
    )


@dataclass(eq=False, repr=False)
class _RemoteSkill:
    connection: A2AConnection
    id: str
    schema: dict[str, Any] | None
    timing: tuple[float, float]
    credentials: Credentials | None
    _waiting: dict[bytes, str] = field(default_factory=dict)
    """The tasks that wait for input. Only their own user's calls go on with them."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    async def __call__(self, /, **arguments: Any) -> Any:
        ctx: ToolContext = arguments.pop(_CONTEXT)
        signing = await self.signing(ctx)
        named = "" if self.schema else arguments.get("task_id", "")
        if self.schema is None:
            part, key = Part(text=arguments["message"]), _key(ctx, named)
        else:
            part, key = data_part({"tool": self.id, "arguments": arguments}), _key(ctx, arguments)
        with self._lock:
            task_id = self._waiting.pop(key, "")
        if named and not task_id:
            raise ToolError("no task of this user waits under that task_id; leave it out")
        try:
            async with self.connection.for_one_call(signing) as client:
                return await exchange(client, self.id, [part], task_id, *self.timing)
        except TaskWaiting as waiting:
            self._remember(key if self.schema else _key(ctx, waiting.task_id), waiting.task_id)
            how = "make the same call again" if self.schema else "pass its id as task_id"
            waiting.args = (f"{waiting}. With this tool, {how} to go on",)
            raise
        except AgentUnreachable:
            if task_id:
                self._remember(key, task_id)
            raise

    def _remember(self, key: bytes, task_id: str) -> None:
        with self._lock:
            self._waiting[key] = task_id
            if len(self._waiting) > _MAX_WAITING:
                del self._waiting[next(iter(self._waiting))]

    async def signing(self, ctx: ToolContext) -> Signing | None:
        if self.credentials is None:
            return None
        given = await call_off_loop(self.credentials, ctx)
        if given is None:
            raise ToolError("this user has no credentials for the agent; they must connect first")
        if isinstance(given, httpx.Auth):
            return None, given
        if isinstance(given, Mapping):
            return given, None
        got = type(given).__name__
        raise ConfigError(f"credentials must return headers, an httpx.Auth or None, got {got}")


def _key(ctx: ToolContext, what: Any) -> bytes:
    return sha256(json.dumps([ctx.owner, what], sort_keys=True).encode()).digest()
