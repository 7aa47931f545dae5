import asyncio

import openai
import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.authoring.models import resolve_key_fields
from agent_adapter.models import Credentials, OpenAIModel, ThrottledModel
from agent_adapter.runtime import use_context
from agent_adapter.testing import Failure, Hang
from agent_adapter.testing.contracts import ModelPortContract


class TestOpenAIModel(ModelPortContract):
    base_path = "/v1"
    key_variable = "OPENAI_API_KEY"

    @pytest.fixture
    def port(self, api):
        def port(url, *, credentials=None, **client):
            client |= {"base_url": url, "max_retries": 0}
            return OpenAIModel("gpt-test", api=api, client_kwargs=client, credentials=credentials)

        return port


async def ask_as(user, model, request):
    with use_context(aa.ToolContext(user_id=user)):
        return await model.generate(request)


async def test_an_evicted_client_is_closed_once_its_calls_have_ended(server, ask, monkeypatch):
    closed, close = [], openai.AsyncOpenAI.close
    monkeypatch.setattr(
        openai.AsyncOpenAI, "close", lambda client: closed.append(client.api_key) or close(client)
    )
    hang = Hang("late")
    server.play([hang, "b", "b", "c"])
    model = OpenAIModel("gpt-test", credentials=lambda ctx: ctx.user_id, max_clients=1)
    slow = asyncio.create_task(ask_as("a", model, ask()))
    await asyncio.to_thread(hang.reached.wait, 30)
    for user in "bbc":
        await ask_as(user, model, ask())
    assert closed == ["b"]
    hang.release()
    assert (await slow).text == "late"
    await model.aclose()
    assert closed == ["b", "a", "c"]


async def test_resolved_key_fields_follow_the_credentials_through_wrappers(server, ask):
    port = OpenAIModel("gpt-test", credentials=lambda ctx: ctx.user_id)
    model = aa.FallbackModel([ThrottledModel(port, max_concurrency=1)])
    keys = []
    for user in ("hunter2", "hunter2", "other", "", ""):
        with use_context(aa.ToolContext(user_id=user)):
            keys.append(repr(await resolve_key_fields(model.cache_key_fields(ask()))))
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4
    assert "hunter2" not in keys[0] + repr(Credentials("hunter2"))


async def test_a_tenant_gets_none_of_the_environments_account(server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-host")
    server.play([Failure(401, "bad tenant-secret")])
    with pytest.raises(errors.ModelAuthError, match=r"bad \*\*\*"):
        await OpenAIModel("gpt-test", credentials=lambda ctx: "tenant-secret").generate(ask())
    assert "org-host" not in str(server.requests[0].headers)


async def test_a_broken_callback_is_an_error_without_its_text(server, ask):
    with pytest.raises(errors.ModelAuthError, match=r"raised KeyError$"):
        await OpenAIModel("gpt-test", credentials=lambda ctx: {}["vault-token"]).generate(ask())
    with pytest.raises(errors.ConfigError, match=r"Credentials\(api_key"):
        await OpenAIModel("gpt-test", credentials=lambda ctx: {"key": "k"}).generate(ask())
    with pytest.raises(errors.ConfigError, match="not both"):
        OpenAIModel("gpt-test", credentials=lambda ctx: "k", client_kwargs={"api_key": "k"})
