import agent_adapter as aa
from agent_adapter.errors import GuardrailBlocked
from agent_adapter.hooks import Rate

registry = aa.Registry()


@registry.tool(kind="directory")
def find_person(email: str) -> str:
    """Look a colleague up."""
    return "Ann, support"


def only_colleagues(stage: str, arguments: dict) -> bool | str:
    return arguments["email"].endswith("@example.com") or "only colleagues can be looked up"


aa.enable_logging("calls.log")
hooks = [
    aa.GuardrailHook(only_colleagues),
    aa.RateLimitHook({"directory": Rate(10, per=1.0), "llm": Rate(60, per=60.0)}),
    aa.LoggingHook(),
]
executor = aa.Executor(registry, hooks=hooks)

print(executor.run_sync("find_person", {"email": "ann@example.com"}))
try:
    executor.run_sync("find_person", {"email": "eve@example.org"})
except GuardrailBlocked as blocked:
    print(blocked.reason)
