import asyncio

import agent_adapter as aa
from agent_adapter.approval import Pauses


@aa.tool(confirm=True)
def ship(address: str) -> str:
    """Ship an order."""
    return "shipped"


async def main() -> None:
    executor = aa.Executor(state="state.db")
    call = aa.ToolCall(name="ship", arguments={"address": "1 Main Street"})
    await executor.run_call(call, executor.context(user_id="ray"))

    await Pauses(executor).pause(caller="ray", reason="an erasure request")
    held = await aa.export_caller(executor, "ray")
    print(held.data["approval"][0]["request"]["arguments"])
    erased = await aa.erase_caller(executor, "ray", by="privacy-desk")
    print(erased.counts, erased.not_reached)
    await Pauses(executor).unpause(caller="ray")


asyncio.run(main())
