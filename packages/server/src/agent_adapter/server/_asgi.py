"""Between ASGI and the service."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from urllib.parse import parse_qsl

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from agent_adapter.integrations.base.serving import read_body

from ._messages import RequestInfo, ServiceResponse
from ._service import ToolService

_COMMON = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


def request_in(scope: Scope) -> RequestInfo:
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if name in headers:
            value = f"{headers[name]}{'; ' if name == 'cookie' else ', '}{value}"
        headers[name] = value
    text = scope.get("query_string", b"").decode("latin-1")
    query = dict(parse_qsl(text, keep_blank_values=True)) if text else {}
    path, root, client = scope["path"], scope.get("root_path", ""), scope.get("client")
    if path.startswith(f"{root}/"):
        path = path[len(root) :]
    return RequestInfo(scope["method"], path, headers, query, client and client[0], scope=scope)


async def body_of(service: ToolService, request: RequestInfo, receive: Receive) -> bytes:
    return await read_body(
        receive,
        content_length=request.headers.get("content-length"),
        max_bytes=service.max_body_bytes,
        timeout_s=service.body_timeout_s,
    )


async def respond(response: ServiceResponse, receive: Receive, send: Send) -> None:
    headers = [(b"content-type", response.media_type.encode()), *_COMMON]
    headers += [(name.encode(), value.encode()) for name, value in response.headers.items()]
    start = {"type": "http.response.start", "status": response.status, "headers": headers}
    if response.stream is not None:
        await send(start)
        await _stream(response.stream, receive, send)
        return
    body = response.body
    data = body if isinstance(body, bytes) else to_json(body)
    headers.append((b"content-length", b"%d" % len(data)))
    if response.status == 408:
        headers.append((b"connection", b"close"))
    await send(start)
    await send({"type": "http.response.body", "body": data})


async def _stream(frames: AsyncIterator[bytes], receive: Receive, send: Send) -> None:
    async def write() -> None:
        try:
            async for frame in frames:
                await send({"type": "http.response.body", "body": frame, "more_body": True})
                await asyncio.sleep(0)  # or a backlog would keep a disconnect from being seen
            await send({"type": "http.response.body", "body": b""})
        except OSError:
            pass  # the client left
        finally:
            if (close := getattr(frames, "aclose", None)) is not None:
                await close()

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    writer, watcher = tasks = asyncio.create_task(write()), asyncio.create_task(watch())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        watcher.cancel()
        writer.cancel()
        await asyncio.wait(tasks)
    if not writer.cancelled():
        writer.result()
