import asyncio

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.flow import Call, Worker


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    return f"refunded {order_id}"


class Order(BaseModel):
    id: str
    receipt: str = ""


pay = Call("refund", lambda order: {"order_id": order.id}, into="receipt")
flow = aa.Flow("refund", state=Order).node("pay", pay).end("pay")


def new_runner() -> aa.FlowRunner:
    """What each process builds. The key comes from your secret store."""
    executor = aa.Executor(approval=aa.DeferredApproval.sqlite("shop.db"))
    store = SQLiteCheckpointStore("shop.db")
    return aa.FlowRunner(executor, checkpoints=store, checkpoint_key=b"sixteen-bytes-or-more")


async def main() -> None:
    web = new_runner()
    paused = await web.run(flow, {"id": "B2"}, web.executor.context("order-B2"))
    await web.executor.decide(paused.pending.approval_id, True, decided_by="reviewer")

    # In production: await Worker(...).run_forever()
    for result in await Worker(new_runner(), [flow]).run_once():
        print(result.run_id, result.status, result.state.receipt)


asyncio.run(main())
