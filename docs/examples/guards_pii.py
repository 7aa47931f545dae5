import agent_adapter as aa
from agent_adapter.hooks import PIIGuard


@aa.tool
def customer(query: str) -> dict:
    """Look a customer up."""
    return {"name": "Ada", "contacts": ["ada@example.com", "+44 20 7946 0958"]}


guards = [PIIGuard(kinds=["card", "secret"], on="args"), PIIGuard(on="result", action="redact")]
executor = aa.Executor(hooks=guards)
for query in ("Ada", "4111 1111 1111 1111"):
    print(executor.run_call_sync(aa.ToolCall(name="customer", arguments={"query": query})).text)
