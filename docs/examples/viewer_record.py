import agent_adapter as aa
from agent_adapter.viewer import export, record

registry = aa.Registry()


@registry.tool
def order_status(order_id: str) -> str:
    """Say where an order is."""
    return "shipped"


executor = aa.Executor(registry)
with record(executor, capture_content=True):  # then: agent-adapter ui
    executor.run_sync("order_status", {"order_id": "A1"})

print(export(".agent_adapter/runs", "runs.html").name)
