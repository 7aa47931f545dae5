"""Listing tools, and calling them."""

from __future__ import annotations

from typing import Any, cast

from agent_adapter import Executor, Principal, Registry, ToolCall, ToolContext, ToolSpec
from agent_adapter.authoring import suggestion, to_jsonable
from agent_adapter.errors import Forbidden, ToolArgsInvalid, ToolNotFound
from agent_adapter.integrations.base import report_unserved
from agent_adapter.integrations.base.serving import matching
from agent_adapter.runtime import call_off_loop

from ._approvals import Desk
from ._auth import Authorizer
from ._bodies import KEY_PATTERN, call_in
from ._callers import RunOwners, context_of, mint_run_id
from ._keyed_calls import KeyedCall
from ._keys import Keys, digest
from ._messages import ServiceResponse
from ._openapi._schemas import result_schema
from ._results import result_response
from ._routes import Asked

TARGET = "http"


class Tools:
    def __init__(
        self,
        executor: Executor,
        owners: RunOwners,
        keys: Keys,
        desk: Desk,
        authorize: Authorizer | None,
    ) -> None:
        self._executor = executor
        self._derived = (executor.setup, executor.derive(records_undeclared=True))
        self._owners = owners
        self._keys = keys
        self._desk = desk
        self.authorize = authorize

    @property
    def _recording(self) -> Executor:
        if self._derived[0] is not (setup := self._executor.setup):  # a gateway has reloaded
            self._derived = (setup, self._executor.derive(records_undeclared=True))
        return self._derived[1]

    async def visible_to(self, principal: Principal) -> list[ToolSpec]:
        ctx = context_of(principal)
        specs = self._executor.visible_tools(ctx)
        return [s for s in specs if _is_exported(s) and await self.allows(principal, s, None)]

    async def catalogue(self, asked: Asked) -> ServiceResponse:
        specs = await self.visible_to(asked.principal)
        return ServiceResponse(200, {"tools": [_described(spec) for spec in specs]})

    async def describe(self, asked: Asked) -> ServiceResponse:
        for spec in await self.visible_to(asked.principal):
            if spec.name == asked.name:
                return ServiceResponse(200, _described(spec))
        raise await self._not_found(asked)

    async def call(self, asked: Asked) -> ServiceResponse:
        principal = asked.principal
        ctx = context_of(principal)
        if (spec := self._find(asked.name, ctx)) is None:
            report_unserved(self._executor, asked.name, ctx)
            raise await self._not_found(asked)
        body = call_in(asked.request, asked.body)
        if self.authorize is not None:
            await self._require_authority(principal, spec, body.arguments)
        await self._owners.place(ctx, body.run_id, body.thread_id)
        call = ToolCall(name=spec.name, arguments=body.arguments)
        if (key := asked.request.headers.get("idempotency-key")) is None:
            ctx.run_id = ctx.run_id or mint_run_id(principal)
            return result_response(await self._executor.run_call(call, ctx), ctx.run_id)
        key = digest(principal.id, matching("Idempotency-Key", key, KEY_PATTERN))
        fingerprint = digest(spec.name, body.arguments, body.run_id, body.thread_id)
        keyed = KeyedCall(self._keys, self._recording, spec, call, ctx, key, fingerprint)
        return await keyed.answer(self._desk)

    def _find(self, name: str, ctx: ToolContext) -> ToolSpec | None:
        registry = self._executor.registry
        if name not in registry or not _is_exported(spec := registry.get(name)):
            return None
        is_visible = self._executor.visible_tools(ctx, registry=cast("Registry", (spec,)))
        return spec if is_visible else None

    async def _not_found(self, asked: Asked) -> ToolNotFound:
        # Not the registry's own error, which names the tools that this caller may not see.
        name, known = asked.name[:80], [s.name for s in await self.visible_to(asked.principal)]
        message = f"you have no tool named {name!r}; GET /tools lists yours"
        return ToolNotFound(message + suggestion(name, known), tool=name)

    async def allows(
        self, principal: Principal, spec: ToolSpec, arguments: dict[str, Any] | None
    ) -> bool:
        if self.authorize is None:
            return True
        answer: object = await call_off_loop(self.authorize, principal, spec, arguments)
        return answer is True

    async def _require_authority(
        self, principal: Principal, spec: ToolSpec, arguments: dict[str, Any]
    ) -> None:
        try:
            # As the tool will get them: a limit on 100 must hold for "100" too.
            validated = spec.bind(arguments).json
        except ToolArgsInvalid:
            validated = None  # the executor reports that, to one who may see the tool
        if not await self.allows(principal, spec, validated):
            raise Forbidden(f"you may not make this call of tool {spec.name!r}")


def _is_exported(spec: ToolSpec) -> bool:
    return spec.targets is None or TARGET in spec.targets


def _described(spec: ToolSpec) -> Any:
    described = {
        "name": spec.name,
        "description": spec.description,
        "input_schema": spec.parameters,
        "output_schema": result_schema(spec),
        "may_need_approval": spec.confirm is not False,
        "effects": spec.effects,
        "idempotent": spec.idempotent,
        "tags": sorted(spec.tags),
    }
    return to_jsonable(described)
