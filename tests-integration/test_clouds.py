"""The clouds' own SDK clients, as the manual sets them up, against a server on this machine."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.hooks import BudgetHook

pytestmark = pytest.mark.filterwarnings(
    "ignore:Inheritance class AiohttpClientSession",  # Google's own
    "ignore:.*`ReadOnly` qualifier",  # and LiteLLM's
    "ignore:Accessing the .* attribute on the instance",
)

CLAUDE = {
    "id": "m",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-5-20250929",
    "content": [{"type": "text", "text": "Hi."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "output_tokens": 0},
}
CHAT = {
    "id": "c",
    "model": "gpt-4o-2024-08-06",
    "choices": [{"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 0, "total_tokens": 1000},
}
GEMINI = {
    "candidates": [{"content": {"parts": [{"text": "Hi."}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 1000},
}


class Cloud(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.paths.append(unquote(self.path))
        body = json.dumps(self.server.reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def bedrock(url):
    from anthropic import AsyncAnthropicBedrock

    keys = {"aws_access_key": "a", "aws_secret_key": "b"}
    client = AsyncAnthropicBedrock(aws_region="us-east-1", base_url=url, **keys)
    name = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    return aa.models.AnthropicModel(name, client=client), client.close


def claude_on_vertex(url, region="global", name="claude-sonnet-4-5@20250929"):
    from anthropic import AsyncAnthropicVertex

    client = AsyncAnthropicVertex(region=region, project_id="p", access_token="t", base_url=url)
    return aa.models.AnthropicModel(name, client=client), client.close


def gemini_on_vertex(url, region="global", name="gemini-2.5-pro"):
    from google import genai
    from google.oauth2.credentials import Credentials

    where = {"project": "p", "location": region, "http_options": {"base_url": url}}
    client = genai.Client(vertexai=True, credentials=Credentials("t"), **where)
    name = f"publishers/google/models/{name}"
    return aa.models.GeminiModel(name, client=client), client.aio.aclose


def azure(url, kind="global", name="gpt-4o"):
    from openai import AsyncAzureOpenAI

    client = AsyncAzureOpenAI(
        azure_endpoint=url, azure_deployment="support", api_version="2024-10-21", api_key="k"
    )
    return aa.models.OpenAIModel(
        name, api="chat", client=client, provider="azure", azure_deployment_type=kind
    ), client.close


@pytest.fixture(scope="module")
def cloud():
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


async def call(cloud, connect, reply, executor=None):
    cloud.reply, cloud.paths = reply, []
    model, close = connect(f"http://127.0.0.1:{cloud.server_port}")
    request = aa.LLMRequest(messages=[aa.Message(role="user", content="Hello.")])
    try:
        return await (executor.model(model) if executor else model).generate(request)
    finally:
        await close()


@pytest.mark.parametrize(
    ("connect", "reply", "path", "priced_as"),
    [
        (bedrock, CLAUDE, "/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke", "aws"),
        (claude_on_vertex, CLAUDE, "/models/claude-sonnet-4-5@20250929:rawPredict", "anthropic"),
        (gemini_on_vertex, GEMINI, "/global/publishers/google/models/gemini-2.5-pro:", "google"),
        (azure, CHAT, "/openai/deployments/support/chat/completions", "azure"),
    ],
    ids=["bedrock", "claude_on_vertex", "gemini_on_vertex", "azure"],
)
async def test_a_clouds_client_is_called_and_priced(cloud, connect, reply, path, priced_as):
    said = await call(cloud, connect, reply)
    price = aa.Prices.default().resolve(said.model, provider=said.provider)
    assert (said.text, said.usage, price.provider) == (
        "Hi.",
        aa.Usage(input_tokens=1000),
        priced_as,
    )
    assert path in cloud.paths[0]


@pytest.mark.parametrize(
    ("connect", "reply", "where", "name", "factor"),
    [
        (claude_on_vertex, CLAUDE, "us-east5", "claude-sonnet-4-5@20250929", 1.1),
        (claude_on_vertex, CLAUDE, "eu", "claude-opus-5-5", 1.1),
        (claude_on_vertex, CLAUDE, "us-east5", "claude-sonnet-4@20250514", 1),
        (gemini_on_vertex, GEMINI, "europe-west4", "gemini-3.5-flash", 1.1),
        (gemini_on_vertex, GEMINI, "europe-west4", "gemini-2.5-pro", 1),
        (gemini_on_vertex, GEMINI, "europe-west4", "gemini-3-pro-preview", None),
        (azure, CHAT, "data-zone", "gpt-4o", 1.1),
        (azure, CHAT, "regional", "gpt-4o", None),
        (azure, CHAT, None, "gpt-4o", None),
    ],
)
async def test_a_region_has_its_premium_or_an_unknown_cost(
    cloud, connect, reply, where, name, factor
):
    ledger = aa.Ledger()
    executor = aa.Executor(aa.Registry(), ledger=ledger)
    said = await call(cloud, lambda url: connect(url, where, name), reply, executor)
    listed = ledger.prices.cost(said.model, aa.Usage(input_tokens=1000), provider=said.provider)
    (entry,) = ledger.entries()
    assert listed
    assert entry.cost_usd == (factor and pytest.approx(listed * factor))


async def test_a_hosts_own_price_is_that_of_its_endpoint(cloud):
    said = await call(cloud, partial(azure, kind=None), CHAT)
    prices = aa.Prices.default().merged({"models": {"gpt-4o": {"input": 3}}})
    assert prices.cost("gpt-4o", said.usage, provider="azure") == 0.003


async def test_a_budget_counts_the_list_price_of_a_call_whose_premium_is_unknown(cloud, caplog):
    executor = aa.Executor(
        aa.Registry(), ledger=aa.Ledger(), hooks=[BudgetHook(0.002, scope="global")]
    )
    await call(cloud, partial(azure, kind=None), CHAT, executor)
    assert "azure_deployment_type" in caplog.text
    with pytest.raises(errors.BudgetExceeded):
        await call(cloud, partial(azure, kind=None), CHAT, executor)


async def test_a_reply_without_counts_has_an_unknown_cost(cloud):
    said = await call(cloud, azure, {**CHAT, "usage": None})
    assert aa.Prices.default().cost("gpt-4o", said.usage) is None
    assert aa.Prices({"models": {"gpt-4o": {"per_call": 2}}}).cost("gpt-4o", said.usage) == 2


async def test_the_gemini_api_has_no_region_whatever_the_environment_says(cloud, monkeypatch):
    def connect(url):
        client = {"api_key": "k", "http_options": {"base_url": url}}
        model = aa.models.GeminiModel("gemini-3.5-flash", client_kwargs=client)
        return model, model.aclose

    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-central1")
    assert (await call(cloud, connect, GEMINI)).usage == aa.Usage(input_tokens=1000)


async def test_audio_is_not_priced_as_text(cloud):
    counts = [{"modality": "AUDIO", "tokenCount": 1000}]
    usage = {"promptTokenCount": 1000, "promptTokensDetails": counts}
    said = await call(cloud, gemini_on_vertex, {**GEMINI, "usageMetadata": usage})
    assert aa.Prices.default().cost("gemini-2.5-flash", said.usage) is None


async def test_litellm_hides_no_stop_reason_of_bedrocks(cloud):
    def connect(url):
        keys = {
            "aws_access_key_id": "a",
            "aws_secret_access_key": "b",
            "aws_region_name": "us-east-1",
        }
        model = aa.models.LiteLLMModel(
            "bedrock/amazon.nova-pro-v1:0", client_kwargs={"api_base": url, **keys}
        )
        return model, model.aclose

    asked = {"toolUse": {"toolUseId": "t", "name": "refund", "input": {}}}
    reply = {
        "output": {"message": {"role": "assistant", "content": [asked]}},
        "stopReason": "malformed_tool_use",
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
    }
    said = await call(cloud, connect, reply)
    assert (said.finish_reason, said.raw_finish_reason) == ("other", "malformed_tool_use")
    assert said.tool_calls[0].malformed
