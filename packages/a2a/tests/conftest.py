import asyncio
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

import httpx
import pytest

import agent_adapter as aa
from agent_adapter.approval import DeferredApproval, MemoryApprovalStore


class Shop:
    """Some tools, and a record of what they did."""

    def __init__(self):
        self.paid, self.log = [], []
        self.registry = aa.Registry()
        for tool in (self.echo, self.whoami, self.slow):
            self.registry.wrap(tool, effects="read", portable=False)
        self.registry.wrap(self.pay, confirm=True)
        self.registry.wrap(self.whoami, name="admin", requires=["admin"])
        self.executor = aa.Executor(self.registry, approval=DeferredApproval(MemoryApprovalStore()))

    def echo(self, value: Any) -> Any:
        """Give the value back."""
        return value

    def whoami(self, ctx: aa.ToolContext) -> str:
        """Name the caller."""
        return ctx.principal.id if ctx.principal else "nobody"

    def pay(self, amount: int, api_key: str = "") -> str:
        """Pay."""
        self.paid.append(amount)
        return f"paid {amount}"

    async def slow(self) -> str:
        """Never finish."""
        self.log.append("started")
        try:
            return await asyncio.Future()
        finally:
            self.log.append("ended")

    def app(self, url="http://localhost", **options):
        # This file can load before the SDK's tracing is switched off, and importing it then warns.
        from agent_adapter.integrations.a2a import Caller, a2a_app, static_bearer

        auth = static_bearer({"ann": Caller("ann", frozenset({"admin"})), "bob": "bob"})
        defaults = {"executor": self.executor, "authenticate": auth}
        return a2a_app(self.registry, url=url, **defaults | options)


class Wire:
    """A client that speaks the JSON itself."""

    def __init__(self, http):
        self.http = http

    async def rpc(self, method, user="ann", **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = await self.http.post("/", json=body, headers={"authorization": f"Bearer {user}"})
        result = reply.json().get("result", reply.json())
        return result.get("task", result)

    async def send(self, data, user="ann", now=False, **ids):
        part = {"text": data} if isinstance(data, str) else {"data": data}
        message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [part], **ids}
        options = {"returnImmediately": now}
        return await self.rpc("SendMessage", user, message=message, configuration=options)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def wire():
    @asynccontextmanager
    async def connect(app, client="127.0.0.1"):
        transport, version = httpx.ASGITransport(app, client=(client, 1)), {"a2a-version": "1.0"}
        http = httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=version)
        async with app.router.lifespan_context(app), http:
            yield Wire(http)

    return connect
