"""What a model refuses, and a request can do without, is left out."""

import json

import pytest

import agent_adapter as aa
from agent_adapter import errors, models
from agent_adapter.testing import Failure, ScriptedServer

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
ASK = aa.LLMRequest(
    messages=(aa.Message(role="user", content="hi"),),
    tools=(aa.ToolDef(name="note", description="Notes.", parameters=SCHEMA),),
    temperature=0.2,
)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(params=["chat", "responses", "anthropic"])
def model(request, server):
    if request.param == "anthropic":
        client = {"api_key": "k", "base_url": server.url}
        return models.AnthropicModel("claude-sonnet-4-6", client_kwargs=client)
    client = {"api_key": "k", "base_url": server.openai_url}
    return models.OpenAIModel("gpt-test", api=request.param, client_kwargs=client)


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        ("`temperature` is deprecated for this model.", '"temperature"'),
        ("Unsupported value: 'temperature' does not support 0.2", '"temperature"'),
        ("The compiled grammar is too large.", '"strict": true'),
        ("Invalid schema for function 'note'", '"strict": true'),
    ],
)
async def test_it_is_asked_again_and_remembered(server, model, words, sent):
    server.play([Failure(400, words), "One.", "Two."])
    assert [event async for event in model.stream(ASK)][-1].response.text == "One."
    assert (await model.generate(ASK)).text == "Two."
    assert [sent in json.dumps(r.body) for r in server.requests] == [True, False, False]


@pytest.mark.parametrize(("words", "tries"), [("temperature is above 2", 1), ("bad grammar", 2)])
async def test_a_refusal_that_this_cannot_mend_is_raised(server, model, words, tries):
    server.play([Failure(400, words)] * 3)
    with pytest.raises(errors.ModelBadRequest, match=words):
        await model.generate(ASK)
    assert len(server.requests) == tries
