import pytest

import agent_adapter as aa
from agent_adapter.models import OpenAIModel
from agent_adapter.testing import ScriptedServer


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer() as server:
        # Even a client that is made with no arguments stays on this server.
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        yield server


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
def connect(server):
    def connect(api, *script, model="gpt-test", client_kwargs=None, **options):
        server.play(script)
        client = {"base_url": server.openai_url, "api_key": "hunter2hunter2", "max_retries": 0}
        return OpenAIModel(model, api=api, client_kwargs=client | (client_kwargs or {}), **options)

    return connect


@pytest.fixture
def ask():
    def ask(*messages, **fields):
        return aa.LLMRequest(messages=(aa.Message(role="user", content="hi"), *messages), **fields)

    return ask


@pytest.fixture(params=["whole", "streamed"])
def send(request):
    async def streamed(model, llm_request):
        return [event async for event in model.stream(llm_request)][-1].response

    return streamed if request.param == "streamed" else OpenAIModel.generate


@pytest.fixture
def registry():
    registry = aa.Registry()

    @registry.tool
    def weather(city: str, days: int = 1) -> str:
        """The forecast for a city."""
        return f"{city}: sun for {days}"

    @registry.tool
    def chart() -> aa.Image:
        """Draw the forecast."""
        return aa.Image(b"\x89PNG-pixels", "image/png")

    return registry
