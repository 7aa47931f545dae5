"""The tool that every benchmark calls, and a fully equipped executor."""

import agent_adapter as aa
from agent_adapter.tracing import EventLog

ARGUMENTS = {"a": 1, "b": "x"}


async def f(a: int, b: str, c: float = 1.0) -> str:
    """Repeat a text."""
    return b * a


def f_sync(a: int, b: str, c: float = 1.0) -> str:
    """Repeat a text."""
    return b * a


class Counter(aa.Hook):
    seen = 0

    async def before_tool(self, inv):
        self.seen += 1

    async def after_tool(self, inv, value):
        self.seen += 1


def registry() -> aa.Registry:
    tools = aa.Registry()
    tools.wrap(f)
    tools.wrap(f_sync)
    return tools


def equipped() -> aa.Executor:
    hooks = [Counter() for _ in range(3)]
    return aa.Executor(registry(), hooks=hooks, ledger=aa.Ledger(), sink=EventLog())
