import asyncio

import agent_adapter as aa
from agent_adapter.runtime import LoopLocal

# Stands for an HTTP or Redis client, which also belongs to the loop that first uses it.
slots = LoopLocal(lambda: asyncio.Semaphore(4))


@aa.tool
async def ping() -> str:
    """Check the connection."""
    async with slots.get():
        return "pong"


print(aa.call(ping), aa.run_sync(aa.acall(ping)))
