import agent_adapter as aa
from agent_adapter.handlers import handle_envelope, tool_handler

registry = aa.Registry()


@registry.tool(confirm=True)
def refund(order: int) -> str:
    """Refund an order."""
    print("refunding", order)
    return "done"


executor = aa.Executor(registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
handler = tool_handler(executor, tools={"refund"}, timeout=30)  # for AWS Lambda


async def consume(body: str, message_id: str) -> dict:  # for any other queue
    reply = await handle_envelope(executor, body, tools={"refund"}, message_id=message_id)
    print(reply["status"], reply.get("result"), reply["replayed"])
    return reply


body = '{"tool": "refund", "arguments": {"order": 7}}'
parked = aa.run_sync(consume(body, "m1"))
executor.decide_sync(parked["approval_id"], True, decided_by="ann")

handler({"approval_id": parked["approval_id"]})
aa.run_sync(consume(body, "m1"))  # delivered again
