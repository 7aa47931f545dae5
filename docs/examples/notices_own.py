import asyncio

import agent_adapter as aa
from agent_adapter.approval import Notice, StateApprovalStore


@aa.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an amount."""
    return f"refunded {amount}"


class Pager:
    async def send(self, notice: Notice) -> None:
        print(notice.kind, notice.request.tool)


async def main() -> None:
    store = StateApprovalStore("state.db")
    port = aa.DeferredApproval(store, notify=[Pager()], remind_every_s=900, expires_after_s=86400)
    executor = aa.Executor(approval=port)
    parked = await executor.run_call(aa.ToolCall(name="refund", arguments={"amount": 20}))
    await executor.decide(parked.approval_id, False, decided_by="ann")
    await port.outbox.flush()  # only so that this example prints before it ends


asyncio.run(main())
