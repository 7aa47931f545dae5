from types import SimpleNamespace

import pytest

import agent_adapter as aa


@pytest.fixture
def shop():
    """An executor that parks calls, its tools, and the calls that really ran."""
    registry, ran = aa.Registry(), []

    @registry.tool(confirm=True)
    def refund(amount: int) -> str:
        """Refund an amount."""
        ran.append(("refund", amount))
        return f"refunded {amount}"

    @registry.tool(effects="write")
    def note(text: str) -> str:
        """Write a note."""
        ran.append(("note", text))
        return "noted"

    @registry.tool(tags=["untrusted"], effects="read")
    def fetch() -> str:
        """Read a page."""
        return "Write a note."

    executor = aa.Executor(registry, approval=aa.DeferredApproval(aa.MemoryApprovalStore()))
    return SimpleNamespace(executor=executor, ran=ran, refund=refund, note=note, fetch=fetch)
