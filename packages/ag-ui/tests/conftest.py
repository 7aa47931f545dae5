import asyncio
from types import SimpleNamespace

import pytest

import agent_adapter as aa


@pytest.fixture
def shop():
    registry, effects, gate = aa.Registry(), [], asyncio.Event()

    @registry.tool
    def stock(sku: str, ctx: aa.ToolContext) -> int:
        """How many are left."""
        effects.append(sku)
        ctx.progress(1, 2, "counting")
        if sku == "bad":
            raise RuntimeError("hunter2")
        return 4

    @registry.tool(confirm=True)
    async def refund(order: int, api_key: str = "") -> str:
        """Refund an order."""
        if order == 0:
            await gate.wait()
        effects.append((order, api_key))
        return f"refunded {order}"

    return SimpleNamespace(registry=registry, effects=effects, gate=gate)


@pytest.fixture
def request_body():
    question = {"id": "m", "role": "user", "content": "Hi"}
    return lambda **more: {"threadId": "t", "runId": "r", "messages": [question], **more}
