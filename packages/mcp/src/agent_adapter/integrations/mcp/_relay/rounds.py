"""A request that stops for the answers of a 2026-07-28 client, and goes on when they come.

It stays one call of the executor's, so one approval covers it and its limits count it once. The
worker that began it keeps it, and the answers may reach any other.
"""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Callable, Coroutine
from typing import Any

from mcp import MCPError
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, ErrorData

from agent_adapter.authoring import log_failure
from agent_adapter.cache import digest
from agent_adapter.errors import StoreUnavailable

from .._call import stop
from .._callers import Request
from .._mailbox import Address, Mailbox
from .._results import Wire
from .peer import Peer

_PREFIX = "relay."
_ANSWER_WITHIN_S = 600.0
_TAKEN_WITHIN_S = 10.0
_log = logging.getLogger("agent_adapter.mcp")


class Rounds:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._waiting: dict[Address, tuple[Peer, asyncio.Task[None]]] = {}

    async def run(
        self, peer: Peer, owner: str, work: Callable[[], Coroutine[Any, Any, Wire]]
    ) -> Wire:
        state = (peer.request.params or {}).get("requestState")
        try:
            if isinstance(state, str) and state.startswith(_PREFIX):
                return await self._go_on(peer.request, (owner, _subject(peer.request), state))
            if not (peer.is_modern and peer.asks):
                return await work()
            return await self._step(peer, owner, asyncio.create_task(work()))
        except StoreUnavailable as error:
            raise MCPError(INTERNAL_ERROR, str(error), {"kind": error.kind}) from None

    async def _step(self, peer: Peer, owner: str, work: asyncio.Task[Wire]) -> Wire:
        """The result, or the next questions."""
        try:
            either: list[asyncio.Future[Wire]] = [work, peer.question]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            state = _PREFIX + secrets.token_hex(16)
            address = (owner, _subject(peer.request), state)
            await self._mailbox.post((*address, "asked"), {}, _ANSWER_WITHIN_S)
        except BaseException:
            await stop(work)
            raise
        waiting = asyncio.create_task(self._wait(peer, address, work))
        self._waiting[address] = peer, waiting
        waiting.add_done_callback(lambda _: self._waiting.pop(address))
        asked = peer.question.result()
        return {"resultType": "input_required", "inputRequests": asked, "requestState": state}

    async def _wait(self, peer: Peer, address: Address, work: asyncio.Task[Wire]) -> None:
        try:
            async with asyncio.timeout(_ANSWER_WITHIN_S):
                answers = await self._mailbox.receive((*address, "answers"))
            await self._mailbox.post((*address, "taken"), {})
            peer.question = asyncio.get_running_loop().create_future()
            if peer.answer is not None and not peer.answer.done():
                peer.answer.set_result(answers)
            try:
                outcome = {"result": await self._step(peer, str(address[0]), work)}
            except MCPError as error:
                outcome = {"error": error.error.model_dump(mode="json")}
            await self._mailbox.post((*address, "outcome"), outcome)
        except BaseException as error:
            await stop(work)
            if not isinstance(error, Exception):
                raise
            log_failure(_log, "waiting for a client's answer", error)

    async def _go_on(self, request: Request, address: Address) -> Wire:
        if await self._mailbox.take((*address, "asked")) is None:
            raise MCPError(INVALID_PARAMS, "Invalid or expired requestState")
        peer, waiting = self._waiting.get(address, (None, None))
        if peer is not None:
            peer.request = request
        answers = (request.params or {}).get("inputResponses") or {}
        await self._mailbox.post((*address, "answers"), answers)
        try:
            async with asyncio.timeout(_TAKEN_WITHIN_S) as limit:
                await self._mailbox.receive((*address, "taken"))
                limit.reschedule(asyncio.get_running_loop().time() + _ANSWER_WITHIN_S)
                outcome = await self._mailbox.receive((*address, "outcome"))
        except TimeoutError:
            gone = "the worker that ran the call is gone; it may have had its effect"
            raise MCPError(INTERNAL_ERROR, gone) from None
        except asyncio.CancelledError:
            await stop(*filter(None, [waiting]))
            raise
        if "error" in outcome:
            raise MCPError.from_error_data(ErrorData.model_validate(outcome["error"]))
        return dict(outcome["result"])


def _subject(request: Request) -> str:
    params = request.params or {}
    asked = (params.get("name"), params.get("uri"), params.get("arguments") or {})
    return digest([request.method, *asked])
