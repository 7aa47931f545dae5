import asyncio
from types import SimpleNamespace

import pytest

import agent_adapter as aa


@pytest.fixture
def shop(tmp_path):
    """Tools, their effects, and `worker()`: a new executor on the same approval file."""
    registry, effects, ports = aa.Registry(), [], []

    @registry.tool
    def get_weather(city: str) -> str:
        """The weather."""
        effects.append(city)
        if city == "Atlantis":
            raise RuntimeError("password=hunter2")
        return f"Sun in {city}"

    @registry.tool(confirm=True)
    async def refund(order: int) -> dict:
        """Refund an order."""
        effects.append(order)
        if order == 0:
            await asyncio.Event().wait()
        return {"refunded": (order,)}

    @registry.tool
    async def hang() -> None:
        """Never end."""
        await asyncio.Event().wait()

    def worker():
        ports.append(aa.DeferredApproval.sqlite(tmp_path / "approvals.db"))
        return aa.Executor(registry, approval=ports[-1])

    yield SimpleNamespace(registry=registry, effects=effects, worker=worker)
    for port in ports:
        port.store.close()
