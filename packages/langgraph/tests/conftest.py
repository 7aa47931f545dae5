import pytest

from agent_adapter import Registry


@pytest.fixture
def effects():
    return []


@pytest.fixture
def registry(effects):
    registry = Registry()

    @registry.tool(confirm=True)
    def pay(amount: int, password: str = "") -> str:
        """Pay."""
        effects.append(amount)
        return f"paid {amount}"

    @registry.tool
    def mail() -> str:
        """Send a mail."""
        effects.append("mail")
        return "sent"

    @registry.tool
    def boom() -> str:
        """Crash."""
        effects.append("boom")
        raise OSError("hunter2")

    return registry
