"""One executor inside the web frameworks and the queues that users already have."""

import asyncio
import json
import sys
from types import ModuleType

import pytest

from agent_adapter.handlers import handle_envelope, tool_handler


def test_fastapi_routes_await_the_executor(executor):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    app = FastAPI()

    @app.get("/{dock}")
    async def route(dock: str) -> str:
        return await executor.run("free_bikes", {"dock": dock})

    with TestClient(app) as client:
        assert client.get("/pier").json() == "4 at pier"


def test_flask_views_wait_for_the_executor(executor):
    from flask import Flask

    app = Flask(__name__)
    app.get("/<dock>")(lambda dock: executor.run_sync("free_bikes", {"dock": dock}, timeout=30))
    assert app.test_client().get("/pier").text == "4 at pier"


def test_django_views_of_both_kinds_use_the_executor(executor, monkeypatch):
    import django
    from django.conf import settings
    from django.http import HttpResponse
    from django.test import AsyncClient, Client
    from django.urls import path

    async def awaiting(request, dock):
        return HttpResponse(await executor.run("free_bikes", {"dock": dock}))

    def waiting(request, dock):
        return HttpResponse(executor.run_sync("free_bikes", {"dock": dock}))

    urls = ModuleType("shop_urls")
    urls.urlpatterns = [path("async/<dock>", awaiting), path("sync/<dock>", waiting)]
    monkeypatch.setitem(sys.modules, "shop_urls", urls)
    settings.configure(ROOT_URLCONF="shop_urls", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
    django.setup()
    for url in ("/async/pier", "/sync/pier"):
        assert (
            Client().get(url).content == asyncio.run(AsyncClient().get(url)).content == b"4 at pier"
        )


def test_a_celery_worker_runs_tools_and_hands_back_their_errors(executor, caplog):
    from celery import Celery
    from celery.contrib.testing.worker import start_worker

    from agent_adapter.errors import ToolArgsInvalid

    caplog.set_level("WARNING")  # the worker changes the root logger's, and this puts it back
    app = Celery(broker="memory://", backend="cache+memory://", set_as_current=False)
    app.conf.update(
        broker_transport_options={"polling_interval": 0.01}, worker_hijack_root_logger=False
    )

    @app.task(name="free_bikes")
    def task(dock):
        return executor.run_sync("free_bikes", {"dock": dock}, timeout=30)

    with start_worker(app, perform_ping_check=False):
        assert task.delay("pier").get(timeout=30, interval=0.01) == "4 at pier"
        with pytest.raises(ToolArgsInvalid, match="dock"):
            task.delay(None).get(timeout=30, interval=0.01)


def test_a_lambda_handler_takes_direct_sqs_and_eventbridge_events(executor, ran):
    handler = tool_handler(executor, tools={"free_bikes"}, timeout=30)

    def asking(dock):
        return {"tool": "free_bikes", "arguments": {"dock": dock}}

    queued = {"eventSource": "aws:sqs", "messageId": "m1", "body": json.dumps(asking("park"))}
    scheduled = {"id": "e1", "source": "shop", "detail-type": "count", "detail": asking("zoo")}
    assert handler(asking("pier"), None)["result"] == "4 at pier"
    assert handler({"Records": [queued]}, None)["batchItemFailures"] == []
    assert handler(scheduled, None)["result"] == "3 at zoo"
    assert [dock for _, dock in ran] == ["pier", "park", "zoo"]


async def test_a_queues_message_runs_only_a_listed_tool(executor, ran):
    count = {"tool": "free_bikes", "arguments": {"dock": "pier"}}
    reply = await handle_envelope(executor, count, tools={"free_bikes"}, message_id="m1")
    refused = await handle_envelope(executor, count, tools={"waive_fee"}, message_id="m2")
    assert (reply["result"], refused["status"], len(ran)) == ("4 at pier", "error", 1)
