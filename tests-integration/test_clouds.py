"""The clouds' own SDK clients, as the manual sets them up, against a server on this machine."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

import agent_adapter as aa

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


def claude_on_vertex(url):
    from anthropic import AsyncAnthropicVertex

    client = AsyncAnthropicVertex(region="global", project_id="p", access_token="t", base_url=url)
    return aa.models.AnthropicModel("claude-sonnet-4-5@20250929", client=client), client.close


def gemini_on_vertex(url):
    from google import genai
    from google.oauth2.credentials import Credentials

    where = {"project": "p", "location": "global", "http_options": {"base_url": url}}
    client = genai.Client(vertexai=True, credentials=Credentials("t"), **where)
    name = "publishers/google/models/gemini-2.5-pro"
    return aa.models.GeminiModel(name, client=client), client.aio.aclose


def azure(url):
    from openai import AsyncAzureOpenAI

    client = AsyncAzureOpenAI(
        azure_endpoint=url, azure_deployment="support", api_version="2024-10-21", api_key="k"
    )
    return aa.models.OpenAIModel(
        "gpt-4o", api="chat", client=client, provider="azure"
    ), client.close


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
@pytest.mark.filterwarnings("ignore:Inheritance class AiohttpClientSession")  # Google's own
async def test_a_clouds_client_is_called_and_priced(connect, reply, path, priced_as):
    with ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        server.reply, server.paths = reply, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        model, close = connect(f"http://127.0.0.1:{server.server_port}")
        try:
            said = await model.generate(
                aa.LLMRequest(messages=[aa.Message(role="user", content="Hello.")])
            )
        finally:
            await close()
            server.shutdown()
    price = aa.Prices.default().resolve(said.model, provider=said.provider)
    assert (said.text, said.usage.input_tokens, price.provider) == ("Hi.", 1000, priced_as)
    assert path in server.paths[0]
