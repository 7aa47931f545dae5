import agent_adapter as aa
from agent_adapter.tracing import EventLog


@aa.tool
def log_in(user: str, password: str) -> bool:
    """Log a user in."""
    return True


events = EventLog()
aa.Executor(sink=events).run_sync("log_in", {"user": "u7", "password": "swordfish"})
print([event.type for event in events])
print(events.of_type("tool.start")[0].data["arguments"])
