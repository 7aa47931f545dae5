import asyncio
import socket

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

import agent_adapter as aa
from agent_adapter.integrations.ag_ui import AGUIBridge, _endpoint, agui_endpoint, anonymous

JSON = {"content-type": "application/json"}


async def greet(run):
    return f"Hello {run.ctx.user_id}"


async def by_header(request):
    if request.headers.get("x-user") == "broken":
        raise RuntimeError("hunter2")
    return request.headers.get("x-user")


def app(agent=greet, **options):
    endpoint = agui_endpoint(AGUIBridge(aa.Executor(aa.Registry())), agent, **options)
    return Starlette(routes=[Route("/", endpoint, methods=["POST"])])


async def post(app, peer="127.0.0.1", **request):
    transport = httpx.ASGITransport(app, client=(peer, 1))
    async with httpx.AsyncClient(transport=transport) as client:
        return await client.post("http://localhost/", **request)


@pytest.mark.parametrize(("user", "status"), [("ann", 200), ("", 401), ("broken", 503)])
async def test_a_run_is_streamed_only_to_a_known_caller(request_body, user, status):
    response = await post(
        app(authenticate=by_header), json=request_body(), headers={"x-user": user}
    )
    assert response.status_code == status
    assert ("Hello ann" in response.text) == (status == 200)
    assert "hunter2" not in response.text


@pytest.mark.parametrize(
    ("how", "status"),
    [
        ({}, 200),
        ({"peer": "192.0.2.1"}, 403),
        ({"headers": {"host": "other.test"}}, 421),
        ({"headers": {"origin": "http://other.test"}}, 403),
        ({"headers": {"origin": "http://localhost:3000"}}, 200),
        ({"headers": {"content-type": "text/plain"}}, 415),
    ],
)
async def test_anonymous_serves_only_this_machine_and_its_pages(request_body, how, status):
    local = app(authenticate=anonymous, allowed_origins=["http://localhost:3000"])
    assert (await post(local, json=request_body(), **how)).status_code == status


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        ("{", 400, "not valid JSON"),
        ("[" * 5000, 400, "nested deeper"),
        (" " * 10_001, 413, "max_body_bytes"),
        ("[]", 400, "not a RunAgentInput"),
        ('{"threadId": "t", "messages": [{"role": "hunter2"}]}', 400, "runId: Field required"),
        ('{"threadId": "", "runId": "r", "messages": []}', 400, "threadId must have"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_a_bad_body_gets_a_problem_that_says_why(content, status, said):
    local = app(authenticate=anonymous, max_body_bytes=10_000)
    response = await post(local, content=content, headers=JSON)
    assert response.status_code == status
    assert said in response.json()["detail"]
    assert "hunter2" not in response.text


async def test_a_silent_run_is_kept_alive_and_ends_when_its_client_leaves(
    request_body, monkeypatch
):
    monkeypatch.setattr(_endpoint, "KEEP_ALIVE_S", 0.01)
    started, stopped = asyncio.Event(), asyncio.Event()

    async def agent(run):
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            stopped.set()

    config = uvicorn.Config(app(agent, authenticate=anonymous), log_config=None, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(server.serve([listener]))
        async with (
            httpx.AsyncClient() as http,
            http.stream("POST", url, json=request_body()) as sse,
        ):
            async for line in sse.aiter_lines():
                if line == ": keep-alive" and started.is_set():
                    break
        await stopped.wait()
        server.should_exit = True
        await serving
