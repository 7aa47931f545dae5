"""A program as a transport. The SDK's reads lines of any length, and drops those it cannot read."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream
from mcp import StdioServerParameters
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows
from mcp.shared.message import SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    ErrorData,
    JSONRPCError,
    JSONRPCRequest,
    RequestId,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError

from ._mending import UNREADABLE, id_in, is_reply, mended

_EXIT_WITHIN_S = 2.0
_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError, OSError)
_END_BYTES = 200


class _Replies:
    """Which requests wait, so that a reply with no id can be given to the one that it is for."""

    def __init__(self, parameters: StdioServerParameters, max_bytes: int) -> None:
        self._parameters, self._max_bytes = parameters, max_bytes
        self._waiting: set[RequestId] = set()
        self._nameless: list[ErrorData] = []

    def sent(self, message: Any) -> None:
        if isinstance(message, JSONRPCRequest) and message.method != "subscriptions/listen":
            self._waiting.add(message.id)
        elif getattr(message, "method", "") == "notifications/cancelled":
            self._waiting.discard(message.params["requestId"])

    def read(self, line: bytes, is_whole: bool) -> list[SessionMessage]:
        text, found = line.decode(self._parameters.encoding, "replace"), None
        error = UNREADABLE
        if is_whole:
            try:
                found = SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
            except ValidationError as invalid:
                found = mended(invalid)
        else:
            limit = f"the limit of {self._max_bytes} bytes, max_response_bytes"
            error = ErrorData(code=CONNECTION_CLOSED, message=f"its reply is larger than {limit}")
            found = None if (id := id_in(text)) is None else _failed(id, error)
        messages = []
        if isinstance(found, SessionMessage) and getattr(found.message, "id", 0) is not None:
            messages.append(found)
            if not hasattr(found.message, "method"):
                self._waiting.discard(found.message.id)
        elif is_reply(text) and self._waiting:
            self._nameless.append(error)
        if self._nameless and len(self._nameless) >= len(self._waiting):  # no other is left
            messages += map(_failed, self._waiting, self._nameless)
            self._waiting, self._nameless = set(), []
        return messages


def _failed(id: RequestId, error: ErrorData) -> SessionMessage:
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=id, error=error))


async def _lines(stream: ByteReceiveStream, max_bytes: int) -> AsyncIterator[tuple[bytes, bool]]:
    """Each line, and whether it is whole. Of one that is too long, only its two ends are kept."""
    line, is_whole = bytearray(), True
    async for chunk in stream:
        for index, piece in enumerate(chunk.split(b"\n")):
            if index:
                yield bytes(line), is_whole
                line, is_whole = bytearray(), True
            line += piece
            if len(line) > max_bytes:
                del line[_END_BYTES:-_END_BYTES]
                is_whole = False


@asynccontextmanager
async def stdio_transport(parameters: StdioServerParameters, max_bytes: int) -> AsyncIterator[Any]:
    process, replies = await _start(parameters), _Replies(parameters, max_bytes)
    arrived, reads = anyio.create_memory_object_stream[SessionMessage]()
    writes, unsent = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with arrived, suppress(*_CLOSED):
            async for line in _lines(process.stdout, max_bytes):
                for message in replies.read(*line):
                    with suppress(*_CLOSED):  # it reads on, so that the program can finish
                        await arrived.send(message)

    async def write() -> None:
        with unsent:
            try:
                async for sent in unsent:
                    replies.sent(sent.message)
                    text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                    await process.stdin.send(f"{text}\n".encode(parameters.encoding, "replace"))
            except _CLOSED:
                arrived.close()

    with arrived, reads, writes, unsent:
        async with anyio.create_task_group() as group:
            group.start_soon(read)
            group.start_soon(write)
            try:
                yield reads, writes
            finally:
                reads.close()
                with anyio.CancelScope(shield=True):
                    await _end(process)
                group.cancel_scope.cancel()


async def _start(parameters: StdioServerParameters) -> Any:
    command, cwd = parameters.command, parameters.cwd
    env = get_default_environment() | (parameters.env or {})
    if sys.platform == "win32":
        command = windows.get_windows_executable_command(command)
        return await windows.create_windows_process(command, parameters.args, env, sys.stderr, cwd)
    line = [command, *parameters.args]
    return await anyio.open_process(line, env=env, stderr=None, cwd=cwd, start_new_session=True)


async def _end(process: Any) -> None:
    """Close its input, which ends a well-behaved server, and then stop it and its children."""
    with anyio.move_on_after(_EXIT_WITHIN_S), suppress(*_CLOSED):
        await process.stdin.aclose()
        await process.wait()
    if sys.platform == "win32":
        await windows.terminate_windows_process_tree(process)
        windows.close_process_job(process)
        return
    if process.returncode is None:
        await terminate_posix_process_tree(process, _EXIT_WITHIN_S)
    with anyio.move_on_after(_EXIT_WITHIN_S), suppress(*_CLOSED):
        await process.aclose()
