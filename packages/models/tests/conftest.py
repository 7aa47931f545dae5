import pytest

import agent_adapter as aa
from agent_adapter.models import OutputSchema


@pytest.fixture
def ask():
    return aa.LLMRequest(messages=(aa.Message(role="user", content="hi"),))


@pytest.fixture
def ask_for_place(ask):
    fields = {"city": {"type": "string"}, "floor": {"type": "integer"}}
    shape = {"type": "object", "properties": fields, "required": ["city"]}
    return ask.model_copy(update={"output_schema": OutputSchema(name="Place", json_schema=shape)})


@pytest.fixture(params=["whole", "streamed"])
def send(request):
    async def streamed(model, llm_request):
        *events, done = [event async for event in model.stream(llm_request)]
        assert "".join(e.text for e in events if e.type == "text") == done.response.text
        return done.response

    return streamed if request.param == "streamed" else lambda model, asked: model.generate(asked)
