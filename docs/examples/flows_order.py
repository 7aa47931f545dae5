from typing import Annotated

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.flow import Call, Map, Merge, Route


@aa.tool
def price(sku: str) -> int:
    """The price of an item."""
    return 10 * len(sku)


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


class Return(BaseModel):
    skus: list[str]
    prices: list[int] = []
    log: Annotated[list[str], Merge.append] = []


flow = (
    aa.Flow("return", state=Return)
    .node("price", Map("skus", tool="price", args_fn=lambda sku: {"sku": sku}, into="prices"))
    .node("refund", Call("refund", lambda state: {"amount": sum(state.prices)}, into="log"))
    .node("skip", lambda state: {"log": ["nothing to refund"]})
    .route("price", Route(lambda state: "refund" if state.prices else "skip", ["refund", "skip"]))
    .end("refund", "skip")
)

runner = aa.FlowRunner(aa.Executor(), approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
paused = aa.run_sync(runner.run(flow, {"skus": ["nut", "bolt"]}))
print(paused.status, paused.pending.arguments)
print(aa.run_sync(runner.resume(flow, paused.checkpoint, True)).state.log)
