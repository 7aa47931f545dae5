"""What is known of one connection to an upstream, and what the upstream sends on it unasked."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

from mcp import Client, MCPError
from mcp.types import (
    INTERNAL_ERROR,
    CreateMessageResult,
    CreateMessageResultWithTools,
    ElicitResult,
    ErrorData,
    ListRootsResult,
    Request,
    Tool,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, TypeAdapter, ValidationError

from agent_adapter.errors import AdapterError

from .._client import User
from .._results import Wire
from .audience import Audience
from .peer import ASKS, Peer, cannot_ask
from .screening import Screen

_RAW: Any = TypeAdapter(Wire)
_Raw = Request[Any, str]


def is_modern(client: Client) -> bool:
    return client.protocol_version in MODERN_PROTOCOL_VERSIONS


async def send_raw(client: Client, method: str, params: Wire, progress: Any = None) -> Wire:
    request = _Raw(method=method, params=params)
    result: Wire = await client.session.send_request(request, _RAW, progress_callback=progress)
    return result


def as_wire(model: BaseModel | None) -> Wire:
    return {} if model is None else model.model_dump(mode="json", by_alias=True, exclude_none=True)


class Line:
    """`owner` is whose it is, or None if it is not one caller's: then it reaches no client."""

    def __init__(
        self,
        user: User,
        owner: str | None,
        asks: frozenset[str],
        audience: Audience,
        on_change: Callable[[Line, str, Wire], None],
    ) -> None:
        self.user, self.owner, self.asks = user, owner, asks
        self._audience, self._on_change = audience, on_change
        self.tools: dict[str, Tool] = {}
        self.listed_at = self.changed_at = 0.0
        self.used_at = time.monotonic()
        self.level = ""
        self.subscribed: dict[str, asyncio.Task[None] | None] = {}
        self.turn = asyncio.Lock()
        self._peers: list[Peer] = []
        self._screens: list[Screen] = []  # one for each request that is running

    @contextmanager
    def serving(self, peer: Peer | None, screen: Screen | None = None) -> Iterator[None]:
        self._peers += filter(None, [peer])
        self._screens += filter(None, [screen])
        try:
            yield
        finally:
            self.used_at = time.monotonic()
            if peer is not None:
                self._peers.remove(peer)
            if screen is not None:
                self._screens.remove(screen)

    def callbacks(self) -> dict[str, Any]:
        """For `mcp.Client`, which declares the capabilities that it has callbacks for."""

        async def elicit(_: object, params: BaseModel) -> Any:
            return await self._answer("elicitation/create", params, ElicitResult)

        async def sample(_: object, params: Any) -> Any:
            kind = CreateMessageResultWithTools if params.tools else CreateMessageResult
            return await self._answer("sampling/createMessage", params, kind)

        async def list_roots(_: object) -> Any:
            return await self._answer("roots/list", None, ListRootsResult)

        offered: dict[str, dict[str, Any]] = {
            "elicitation": {"elicitation_callback": elicit},
            "sampling": {"sampling_callback": sample},
            "roots": {"list_roots_callback": list_roots},
        }
        chosen: dict[str, Any] = {"message_handler": self._hear}
        for name in self.asks:
            chosen |= offered[name]
        return chosen

    async def ask(
        self, peer: Peer | None, requests: dict[str, Wire], screens: Sequence[Screen]
    ) -> dict[str, Wire]:
        for asked in requests.values():
            if (needed := ASKS.get(asked["method"], "that")) not in self.asks or peer is None:
                raise cannot_ask(needed)
        guarded = [key for key, asked in requests.items() if asked["method"] != "roots/list"]
        if guarded and not screens:  # no policy would cover it, and no log would have it
            raise cannot_ask("anything but its roots outside a call")
        for key, screen in product(guarded, screens):
            requests[key]["params"] = await screen.question(requests[key].get("params", {}))
        answers = {} if peer is None else await peer.ask(requests)
        for key, screen in product(answers.keys() & guarded, screens):
            answers[key] = await screen.answer(answers[key])
        return {key: answers[key] for key in requests if key in answers}

    async def _answer(self, method: str, params: BaseModel | None, kind: type[BaseModel]) -> Any:
        # A session's question does not say which call it is for. All are the same caller's.
        peers = [] if self.owner is None else self._audience.peers(self.owner) + self._peers
        peer = next((peer for peer in reversed(peers) if ASKS[method] in peer.asks), None)
        try:
            asked = {"asked": {"method": method, "params": as_wire(params)}}
            answers = await self.ask(peer, asked, tuple(self._screens))
            return kind.model_validate(answers.get("asked"), by_name=False)
        except MCPError as error:
            return error.error
        except AdapterError as error:
            return ErrorData(code=INTERNAL_ERROR, message=f"a guard stopped it ({error.kind})")
        except ValidationError:
            return ErrorData(code=INTERNAL_ERROR, message="the client gave no valid answer")

    async def _hear(self, message: Any) -> None:
        if isinstance(message, Exception) or message.method == "notifications/progress":
            return
        method, params = message.method, as_wire(message.params)
        if method.endswith(("/list_changed", "/updated")):
            self._on_change(self, method, params)
        elif self.owner is not None and self._peers:
            await self._peers[-1].tell(method, params)
        elif self.owner is not None:
            self._audience.tell(self.owner, method, params)
