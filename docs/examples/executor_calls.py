import asyncio

import agent_adapter as aa

registry = aa.Registry()


@registry.tool(timeout=5, retries=2)
async def stock(sku: str, ctx: aa.ToolContext) -> int:
    """Count the stock of an item."""
    ctx.progress(1, 1, "counted")
    return len(sku)


async def main() -> None:
    executor = aa.Executor(registry, limits=aa.RunLimits(max_calls=20))
    ctx = executor.context(user_id="customer-7")
    print(await executor.run("stock", {"sku": "bolt"}, ctx))

    calls = [aa.ToolCall(name="stock", arguments={"sku": sku}) for sku in ("nut", 7)]
    for result in await executor.run_many(calls, ctx):
        print(result.status, result.text)

    plan = [
        aa.Step("first", "stock", {"sku": "washer"}),
        aa.Step("then", "stock", lambda got: {"sku": got["first"].text}, depends_on=["first"]),
    ]
    print((await executor.run_plan(plan, ctx))["then"].value)


asyncio.run(main())
