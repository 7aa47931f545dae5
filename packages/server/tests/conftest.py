import asyncio
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.approval import DeferredApproval, MemoryApprovalStore
from agent_adapter.errors import ToolError
from agent_adapter.server import APPROVER_SCOPE, Principal, bearer_auth, create_app
from agent_adapter.testing.services import redis_server

PEOPLE = {
    "ann": Principal("ann", claims={"team": "sales"}),
    "bob": Principal("bob"),
    "rita": Principal("rita", frozenset({APPROVER_SCOPE})),
}


class Order(BaseModel):
    item: str
    count: int = 1


class Shop:
    """Some tools, and what they did. Each person's token is their name."""

    def __init__(self):
        self.effects, self.entered, self.gate = [], asyncio.Event(), asyncio.Event()
        self.store = MemoryApprovalStore()
        self.registry = registry = aa.Registry()

        @registry.tool
        async def add(a: int, b: int = 1) -> int:
            """Add two numbers."""
            self.effects.append(("add", a, b))
            return a + b

        @registry.tool(confirm=True)
        async def pay(amount: int, to: str = "shop", api_key: str = "") -> str:
            """Pay someone."""
            self.effects.append(("pay", amount, to, api_key))
            return f"paid {amount}"

        @registry.tool
        def order(orders: list[Order], ctx: aa.ToolContext) -> list[Order]:
            """Order things."""
            ctx.progress(1, 2, "packing")
            return orders

        @registry.tool(requires={"admin"})
        def purge() -> None:
            """Delete everything."""

    def with_odd_tools(self):
        @self.registry.tool
        async def slow() -> str:
            """Wait to be let through."""
            self.effects.append("slow")
            self.entered.set()
            await self.gate.wait()
            return "done"

        @self.registry.tool
        async def fail(visibly: bool = False) -> str:
            """Fail."""
            self.effects.append("fail")
            raise ToolError("out of stock") if visibly else RuntimeError("hunter2")

        return self

    def executor(self, **options):
        defaults = {"approval": DeferredApproval(self.store), "ledger": aa.Ledger()}
        return aa.Executor(self.registry, **defaults | options)

    def app(self, **options):
        defaults = {"executor": self.executor(), "authenticate": bearer_auth(PEOPLE), "mcp": False}
        return create_app(self.registry, **defaults | options)


@pytest.fixture
def shop():
    return Shop()


class Client(httpx.AsyncClient):
    async def call(self, tool, arguments=None, *, key=None, **fields):
        body = {"arguments": arguments or {}, **fields}
        headers = {"Idempotency-Key": key} if key else {}
        return await self.post(f"/tools/{tool}/call", json=body, headers=headers)

    async def park(self, arguments=None, **options):
        response = await self.call("pay", arguments or {"amount": 5}, **options)
        assert response.status_code == 202, response.text
        return response.json()["approval_id"]

    async def decide(self, approval_id, approved=True, **fields):
        body = {"approved": approved, **fields}
        return await self.post(f"/approvals/{approval_id}/decision", json=body)


@pytest.fixture
async def connect():
    """`connect(app_or_url, "ann", "bob")` gives a client for each token."""
    async with AsyncExitStack() as stack:

        def connect(target, *tokens, peer="127.0.0.1"):
            clients = []
            for token in tokens:
                # Well inside the server's limit, which could close a connection as it is reused.
                options = {"base_url": target, "limits": httpx.Limits(keepalive_expiry=1)}
                if not isinstance(target, str):
                    transport = httpx.ASGITransport(target, client=(peer, 1))
                    options = {"base_url": "http://localhost", "transport": transport}
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                clients.append(Client(headers=headers, verify=False, timeout=60, **options))
                stack.push_async_callback(clients[-1].aclose)
            return clients[0] if len(clients) == 1 else clients

        yield connect


@contextmanager
def _in_thread(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                thread.join(0.01)
                assert thread.is_alive()
            yield url
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def live():
    """`live(app)` serves it with uvicorn, and gives its URL."""
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(_in_thread(app))


@pytest.fixture
def spawn(tmp_path):
    """`spawn(*arguments)` runs Python as a server, and gives the process, with its `url`."""
    processes = []

    def spawn(*arguments, **variables):
        log = tmp_path / f"server-{len(processes)}.log"
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
        with log.open("w") as output:
            command = [sys.executable, *arguments]
            process = subprocess.Popen(command, env=env, cwd=tmp_path, stderr=output)
        processes.append(process)
        while not (found := re.search(r"running on (http://\S+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        process.url, process.log = found[1], log
        return process

    yield spawn
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def redis_url():
    with redis_server() as server:
        yield server.url
