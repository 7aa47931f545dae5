import asyncio

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.flow import Call
from agent_adapter.integrations.adk import compile_flow, resume_message, run_workflow


class Order(BaseModel):
    amount: int
    receipt: str = ""


registry = aa.Registry()


@registry.tool(confirm=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return f"refunded {amount}"


flow = aa.Flow("refund", state=Order)
flow.node("pay", Call("refund", lambda order: {"amount": order.amount}, into="receipt")).end("pay")


async def main():
    approval = aa.DeferredApproval(aa.MemoryApprovalStore())
    workflow = compile_flow(flow, executor=aa.Executor(registry, approval=approval))

    request = (await run_workflow(workflow, Order(amount=40))).pending
    print(request.tool, request.shown_arguments)

    result = await run_workflow(workflow, resume_message(request.approval_id, True))
    print(result.status, result.state.receipt)


asyncio.run(main())
