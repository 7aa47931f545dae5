import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

import agent_adapter as aa
from agent_adapter.approval import DeferredApproval, MemoryApprovalStore
from agent_adapter.integrations.mcp import streamable_http_app


@dataclass
class Point:
    x: int
    y: int


class Shop:
    """Some tools, and a record of what they did."""

    def __init__(self):
        self.paid, self.log, self.release = [], [], asyncio.Event()
        self.registry = aa.Registry()
        for tool in (self.add, self.point, self.whoami):
            self.registry.wrap(tool, effects="read")
        self.registry.wrap(self.slow)
        self.registry.wrap(self.pay, confirm=True)
        self.executor = aa.Executor(self.registry, approval=DeferredApproval(MemoryApprovalStore()))

    def add(self, a: int, b: int = 1) -> int:
        """Add."""
        return a + b

    def point(self) -> Point:
        """Give a point."""
        return Point(1, 2)

    def whoami(self, ctx: aa.ToolContext) -> str:
        """Name the caller."""
        return ctx.principal.id if ctx.principal else "nobody"

    def pay(self, amount: int, api_key: str = "") -> str:
        """Pay."""
        self.paid.append(amount)
        return f"paid {amount}"

    async def slow(self, ctx: aa.ToolContext) -> str:
        """Wait to be released."""
        self.log.append("started")
        ctx.progress(1, 2, "half way")
        try:
            await self.release.wait()
        except asyncio.CancelledError:
            await asyncio.sleep(0)  # clean-up may wait
            self.log.append("cancelled")
            raise
        return "done"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def served(shop, listening):
    @asynccontextmanager
    async def serve(port=0, **options):
        app = streamable_http_app(shop.registry, **{"executor": shop.executor, **options})
        async with listening(lambda _: app, port) as url:
            yield url + "/mcp"

    return serve


@pytest.fixture
def by_header():
    """A principal hook that believes the X-User header."""
    return lambda request: request.request.headers.get("x-user")


@pytest.fixture(params=["auto", "legacy"], ids=["2026-07-28", "2025-11-25"])
def mode(request):
    return request.param
