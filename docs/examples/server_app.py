import agent_adapter as aa
from agent_adapter.approval import DeferredApproval
from agent_adapter.server import APPROVER_SCOPE, Principal, bearer_auth, create_app

registry = aa.Registry()


@registry.tool(confirm=True)
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"refunded {amount} on {order}"


executor = aa.Executor(registry, approval=DeferredApproval.sqlite("approvals.db"))
tokens = {  # from your secret store
    "app-token": Principal("web-app"),
    "rita-token": Principal("rita", frozenset({APPROVER_SCOPE})),
}
app = create_app(registry, executor=executor, authenticate=bearer_auth(tokens))
