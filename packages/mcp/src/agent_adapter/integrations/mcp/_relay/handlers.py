"""The handlers of all that a relay serves besides tools."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ServerEvent
from mcp.shared.subscriptions import event_from_wire, event_to_notification

from agent_adapter import ToolContext, ToolSpec
from agent_adapter.errors import AdapterError
from agent_adapter.integrations.base import exportable, model_visible_error, report_unserved

from .._callers import Request
from .._changes import RegistryChanges
from .._remote import RemoteTool
from .._results import Wire
from .._service import Service, session_of
from .._tools import RELAYED
from . import resources
from .audience import Audience, Hear, Listener
from .media import with_media
from .peer import Peer
from .reads import RemotePrompt, RemoteResources
from .upstream import Upstream

_PRIVATE = {"ttlMs": 0, "cacheScope": "private", "resultType": "complete"}
_MAX_UNSENT = 1000
_MAX_SUBSCRIPTIONS = 1000
_COMPLETE_WITHIN_S = 30.0


class Handlers:
    def __init__(self, service: Service, audience: Audience, changes: RegistryChanges) -> None:
        self._service, self._audience, self._changes = service, audience, changes

    def add_to(self, server: Server[Any]) -> None:
        pages = types.PaginatedRequestParams
        requests: dict[str, tuple[Any, Any]] = {
            "prompts/list": (pages, self._list_prompts),
            "prompts/get": (types.GetPromptRequestParams, self._get_prompt),
            "resources/list": (pages, self._list_resources),
            "resources/templates/list": (pages, self._list_resources),
            "resources/read": (types.ReadResourceRequestParams, self._read_resource),
            "resources/subscribe": (types.SubscribeRequestParams, self._subscribe),
            "resources/unsubscribe": (types.UnsubscribeRequestParams, self._unsubscribe),
            "completion/complete": (types.CompleteRequestParams, self._complete),
            "logging/setLevel": (types.SetLevelRequestParams, self._set_level),
            "subscriptions/listen": (types.SubscriptionsListenRequestParams, self._listen),
        }
        for method, (params, handler) in requests.items():
            server.add_request_handler(method, params, handler)
        for name, told in (("initialized", self._tell), ("roots/list_changed", self._new_roots)):
            server.add_notification_handler(f"notifications/{name}", types.NotificationParams, told)

    def _specs(self, kind: type, ctx: ToolContext) -> list[ToolSpec]:
        specs = exportable(self._service.registry, RELAYED, self._service.executor, ctx)
        # So that all workers agree on which of two servers keeps a URI or a name. A gateway's
        # names start with their server's and `__`, and each server's own order is kept.
        wanted = (spec for spec in specs if isinstance(spec.func, kind))
        return sorted(wanted, key=lambda spec: spec.name.partition("__")[0])

    def _prompts(self, ctx: ToolContext) -> dict[str, tuple[ToolSpec, RemotePrompt]]:
        found: dict[str, tuple[ToolSpec, RemotePrompt]] = {}
        for spec in self._specs(RemotePrompt, ctx):
            assert isinstance(spec.func, RemotePrompt)
            found.setdefault(spec.func.served_as, (spec, spec.func))
        return found

    def _prompt(self, name: str, ctx: ToolContext) -> tuple[ToolSpec, RemotePrompt]:
        if (found := self._prompts(ctx).get(name)) is None:
            registry = self._service.registry
            hidden = (s.name for s in registry if getattr(s.func, "served_as", None) == name)
            report_unserved(self._service.executor, next(hidden, f"prompt:{name}"), ctx)
            raise MCPError(types.INVALID_PARAMS, f"you have no prompt named {name[:80]!r}")
        return found

    async def _resource(self, uri: str, ctx: ToolContext) -> resources.Found:
        every = [s for s in self._service.registry if isinstance(s.func, RemoteResources)]
        specs = self._specs(RemoteResources, ctx)
        try:
            return await resources.find(specs, uri, ctx, is_only=len(every) == 1)
        except MCPError:
            meant = every if len(every) == 1 else resources.named_by(uri, every)
            hidden = (spec.name for spec in meant if spec not in specs)
            report_unserved(self._service.executor, next(hidden, "resources/read"), ctx)
            raise

    async def _list_prompts(self, request: Request, _: object) -> Wire:
        prompts = self._prompts(await self._service.context(request))
        listed = [remote.definition | {"name": name} for name, (_, remote) in prompts.items()]
        return {"prompts": listed} | _PRIVATE

    async def _get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> Wire:
        async def get(ctx: ToolContext) -> Wire:
            spec, _ = self._prompt(params.name, ctx)
            return await self._read(request, spec, params.arguments or {}, ctx)

        return await self._service.relaying(request, get)

    async def _list_resources(self, request: Request, _: object) -> Wire:
        kind = "resources" if request.method == "resources/list" else "resourceTemplates"
        ctx = await self._service.context(request)
        listed = await resources.listed(self._specs(RemoteResources, ctx), kind, ctx)
        return {kind: listed} | _PRIVATE

    async def _read_resource(self, request: Request, params: Any) -> Wire:
        async def read(ctx: ToolContext) -> Wire:
            found = await self._resource(params.uri, ctx)
            result = await self._read(request, found.spec, {"uri": found.uri}, ctx)
            for part in result["contents"]:
                part["uri"] = found.prefix + part["uri"]
            return result | _PRIVATE  # a cache would answer in place of the policy

        return await self._service.relaying(request, read)

    async def _read(
        self, request: Request, spec: ToolSpec, arguments: Wire, ctx: ToolContext
    ) -> Wire:
        outcome, peer = await self._service.outcome_of(request, spec, arguments, ctx), Peer.of(ctx)
        assert peer is not None
        if isinstance(outcome, Exception):
            peer.unchanged(outcome)
            raise _protocol_error(outcome)
        return with_media(deepcopy(outcome), peer.media) | {"resultType": "complete"}

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> Wire:
        ctx = await self._service.context(request)
        sent = params.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})
        if isinstance(params.ref, types.PromptReference):
            _, prompt = self._prompt(params.ref.name, ctx)
            upstream, sent["ref"]["name"] = prompt.upstream, prompt.definition["name"]
        else:
            found = await self._resource(params.ref.uri, ctx)
            upstream, sent["ref"]["uri"] = found.remote.upstream, found.uri
        result: Wire = {"completion": {"values": []}}
        with suppress(MCPError, AdapterError, TimeoutError):  # many servers complete nothing
            asked = upstream.request("completion/complete", sent, ctx)
            result = await asyncio.wait_for(asked, _COMPLETE_WITHIN_S)
        return result | {"resultType": "complete"}

    async def _set_level(self, request: Request, params: types.SetLevelRequestParams) -> Wire:
        owner = (await self._service.context(request)).owner
        self._audience.of(owner, session_of(request)).level = params.level
        return {}

    async def _subscribe(self, request: Request, params: types.SubscribeRequestParams) -> Wire:
        owner = (await self._service.context(request)).owner
        await self._follow(request, self._audience.of(owner, session_of(request)), params.uri)
        return {}

    async def _follow(self, request: Request, listener: Listener, uri: str) -> None:
        def updated(own_uri: str) -> None:
            if listener.hear is not None:
                listener.hear("notifications/resources/updated", {"uri": found.prefix + own_uri})

        if len(listener.subscriptions) >= _MAX_SUBSCRIPTIONS:
            raise MCPError(types.INVALID_REQUEST, f"you have {_MAX_SUBSCRIPTIONS} subscriptions")
        ctx = await self._service.context(request)
        found = await self._resource(uri, ctx)
        await self._read(request, found.spec, {"uri": found.uri, "subscribe": True}, ctx)
        try:
            end = await found.remote.upstream.subscribe(found.uri, ctx, updated)
        except AdapterError as error:
            raise _protocol_error(error) from None
        if listener.subscriptions.setdefault(uri, end) is not end:
            end()

    async def _unsubscribe(self, request: Request, params: types.UnsubscribeRequestParams) -> Wire:
        listener = self._audience.find(
            (await self._service.context(request)).owner, session_of(request)
        )
        if listener is not None and params.uri in listener.subscriptions:
            listener.subscriptions.pop(params.uri)()
        return {}

    def _on_registry_change(self, hear: Hear) -> Callable[[], None]:
        return self._changes.subscribe(lambda it: hear(event_to_notification(it, {}).method, {}))

    async def _tell(self, request: Request, _: object) -> None:
        """For the revisions with sessions: it runs for as long as the session listens."""
        unsent: asyncio.Queue[tuple[str, Wire]] = asyncio.Queue(_MAX_UNSENT)

        def hear(method: str, params: Wire) -> None:
            with suppress(asyncio.QueueFull):
                unsent.put_nowait((method, params))

        owner, peer = (await self._service.context(request)).owner, Peer(request, None)
        stop = self._on_registry_change(hear)
        try:
            with self._audience.listening(owner, session_of(request), hear, peer) as listener:
                while notification := await unsent.get():
                    peer.level = listener.level
                    await peer.tell(*notification)
        finally:
            stop()

    async def _listen(self, request: Request, params: Any) -> Any:
        owner, bus = (await self._service.context(request)).owner, _Bus()
        stop, wanted = self._on_registry_change(bus.hear), params.notifications
        try:
            with self._audience.listening(owner, bus, bus.hear) as listener:
                try:
                    for uri in wanted.resource_subscriptions or ():
                        with suppress(MCPError):  # the acknowledgement leaves it out
                            await self._follow(request, listener, uri)
                    wanted.resource_subscriptions = list(listener.subscriptions)
                    return await ListenHandler(bus)(request, params)
                finally:
                    listener.unsubscribe_all()
        finally:
            stop()

    async def _new_roots(self, request: Request, _: object) -> None:
        owner = (await self._service.context(request)).owner
        funcs = (spec.func for spec in self._service.registry)
        clients = {id(f.client): f.client for f in funcs if isinstance(f, RemoteTool)}
        for client in clients.values():
            if isinstance(client, Upstream):
                await client.roots_changed(owner)


class _Bus(InMemorySubscriptionBus):
    """One listen stream's own, since callers must not hear of each other's resources."""

    def __init__(self) -> None:
        super().__init__()
        self._deliver: Callable[[ServerEvent], None] = lambda event: None

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        self._deliver = listener
        return lambda: None

    def hear(self, method: str, params: Wire) -> None:
        if (event := event_from_wire(method, params)) is not None:
            self._deliver(event)


def _protocol_error(error: Exception) -> MCPError:
    told = model_visible_error(error)["error"]
    is_invalid = told["kind"] in ("tool-args-invalid", "tool-not-found")
    code = types.INVALID_PARAMS if is_invalid else types.INTERNAL_ERROR
    return MCPError(code, told["message"], {"kind": told["kind"]})
