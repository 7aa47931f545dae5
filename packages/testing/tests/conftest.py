import http.client
import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from agent_adapter.testing import ScriptedServer

USER = {"role": "user", "content": "hi"}
BASES = {
    "chat": {"model": "gpt", "messages": [USER]},
    "responses": {"model": "gpt", "input": [USER]},
    "anthropic": {"model": "claude-opus-5-5", "max_tokens": 99, "messages": [USER]},
    "gemini": {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]},
}
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages?beta=true",
    "gemini": "/v1beta/models/gemini-3-pro:generateContent",
}


@pytest.fixture(params=list(BASES))
def api(request):
    return request.param


@pytest.fixture
def server():
    with ScriptedServer(lambda request: "ok") as server:
        yield server


@pytest.fixture
def post(server):
    """Send the smallest request of an API, with `fields` on top."""

    def post(api, *, to=server, stream=False, headers=None, **fields):
        path, body = PATHS.get(api, api), BASES.get(api, {}) | fields
        if stream and api == "gemini":
            path = path.replace(":generateContent", ":streamGenerateContent?alt=sse")
        elif stream:
            body["stream"] = True
        with closing(http.client.HTTPConnection(to.url.removeprefix("http://"))) as connection:
            connection.request("POST", path, json.dumps(body), headers or {})
            reply = connection.getresponse()
            text = reply.read().decode()
        lines = [line[6:] for line in text.splitlines() if line.startswith("data: {")]
        return SimpleNamespace(
            status=reply.status,
            headers=reply.headers,
            text=text,
            json=json.loads(text) if text.startswith("{") else None,
            events=[json.loads(line) for line in lines],
        )

    return post
