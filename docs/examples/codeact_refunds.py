import agent_adapter as aa
from agent_adapter.codeact import CodeActAgent
from agent_adapter.testing import Call, ScriptedModel


def late_orders() -> dict[str, int]:
    """How many days late each order is."""
    return {"A1": 2, "B2": 9}


def refund(order: str) -> str:
    """Give an order's money back."""
    print("refunding", order)
    return order


script = "[refund(order) for order, days in late_orders().items() if days > 7]"
model = ScriptedModel([Call("run_script", {"code": script}), "B2 is refunded."])
agent = CodeActAgent("clerk", model=model, tools=[late_orders, refund], confirm=["refund"])
executor = aa.Executor(approval=aa.DeferredApproval(aa.MemoryApprovalStore()))

result = agent.run_sync("Refund orders over a week late.", executor=executor, thread_id="t1")
print("waiting for", result.pending[0].tool, result.pending[0].arguments)
print(agent.resume_sync(True, executor=executor, thread_id="t1").output)
