import httpx2
import openai
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import OpenAIModel, load_model
from agent_adapter.testing import Failure


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("context_length_exceeded", errors.ModelContextOverflow),
        ("content_filter", errors.ModelContentFiltered),
    ],
)
async def test_an_errors_code_decides_its_kind(connect, api, ask, code, kind):
    with pytest.raises(kind):
        await connect(api, Failure(400, code=code)).generate(ask())


@pytest.mark.parametrize(
    "reply",
    [
        {"html": "<p>Sign in</p>"},
        {"json": {"hello": 1}},
        {"json": {"choices": [3], "output": [3]}},
        {"content": b"data: {oops\n\n", "headers": {"content-type": "application/json"}},
    ],
)
async def test_a_reply_in_another_format_is_a_model_error(connect, api, send, ask, reply):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **reply))
    async with httpx2.AsyncClient(transport=transport) as http_client:
        with pytest.raises(errors.ModelError):
            await send(connect(api, client_kwargs={"http_client": http_client}), ask())


@pytest.mark.parametrize(
    ("fields", "hint"),
    [({"top_k": 3}, "extra_body"), ({"extra_body": {"x": object()}}, "plain JSON")],
)
async def test_an_argument_that_cannot_be_sent_says_what_to_do(connect, api, ask, fields, hint):
    with pytest.raises(errors.ModelBadRequest, match=hint):
        await connect(api).generate(ask(extra=fields))


async def test_a_rate_limit_falls_back_to_the_next_model(connect, api, ask):
    spare = aa.CallableModel(lambda request: "Later, please.", model="spare")
    reply = await aa.FallbackModel([connect(api, Failure(429)), spare]).generate(ask())
    assert (reply.model, reply.text) == ("spare", "Later, please.")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"api": "completions"}, "'responses' or 'chat'"),
        ({"client_kwargs": {"url": "x"}}, "base_url"),
        ({"client": object(), "client_kwargs": {"api_key": "k"}}, "not both"),
        ({"cache_plugin": True}, "OpenAIPromptCache"),
        ({"temperature": 0}, "temperature"),
    ],
)
def test_a_bad_setting_is_refused_at_once(options, hint):
    with pytest.raises(errors.ConfigError, match=hint):
        load_model("openai:gpt-test", **options)


def test_a_sync_client_is_refused(server):
    client = openai.OpenAI(base_url=server.openai_url, api_key="k")
    with client, pytest.raises(errors.ConfigError, match="AsyncOpenAI"):
        OpenAIModel("gpt-test", client=client)
