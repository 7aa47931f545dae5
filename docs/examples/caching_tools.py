import agent_adapter as aa

registry = aa.Registry()


@registry.tool(cache_ttl=300, cache_scope="thread")
def open_orders(customer: str) -> list[str]:
    """List a customer's open orders."""
    print("asking the database")
    return ["A-17"]


executor = aa.Executor(registry, cache=aa.MemoryCache())
for thread_id in ["chat-1", "chat-1", "chat-2"]:
    ctx = executor.context(thread_id=thread_id)
    print(thread_id, executor.run_sync("open_orders", {"customer": "ann"}, ctx))
