import pytest

import agent_adapter as aa
from agent_adapter.testing import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool
    def weather(city: str, days: int = 1) -> str:
        """The forecast."""
        if city == "Atlantis":
            raise RuntimeError("password hunter2")
        return f"{city}: sun for {days}"

    @registry.tool
    def chart() -> aa.Image:
        """Draw it."""
        return aa.Image(b"pixels", "image/png")

    return registry
