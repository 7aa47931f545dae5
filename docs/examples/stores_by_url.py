import asyncio
import os
import time

import agent_adapter as aa

URL = os.environ.get("STORE_URL", "sqlite:///shop.db")  # or redis://..., postgresql://...
approvals = aa.open_store(URL, "approvals")
budgets = aa.open_store(URL, "budgets")


@aa.tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund an order."""
    return f"refunded {order_id}"


async def main() -> None:
    daily_cap = aa.BudgetHook(5.00, scope="user", per="day", store=budgets)
    executor = aa.Executor(approval=aa.DeferredApproval(approvals), hooks=[daily_cap])
    ctx = executor.context(user_id="ann")
    try:
        await executor.run("refund", {"order_id": "A1"}, ctx)
    except aa.ApprovalPending as parked:
        print((await executor.resume(parked.approval_id, True)).value)

    print(await approvals.purge(before=time.time() - 30 * 86400), "older than 30 days")
    print(await approvals.purge(owner=ctx.owner), "of this user")


asyncio.run(main())
