"""One executor inside the web frameworks and the task queue that users already have."""

import asyncio
import sys
from types import ModuleType

import pytest

import agent_adapter as aa


@pytest.fixture
def executor():
    registry = aa.Registry()

    @registry.tool
    def stock(sku: str) -> str:
        """Count the stock of an item."""
        return f"3 of {sku}"

    return aa.Executor(registry)


def test_fastapi_routes_await_the_executor(executor):
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    app = FastAPI()

    @app.get("/{sku}")
    async def route(sku: str) -> str:
        return await executor.run("stock", {"sku": sku})

    with TestClient(app) as client:
        assert client.get("/nuts").json() == "3 of nuts"


def test_flask_views_wait_for_the_executor(executor):
    from flask import Flask

    app = Flask(__name__)
    app.get("/<sku>")(lambda sku: executor.run_sync("stock", {"sku": sku}, timeout=30))
    assert app.test_client().get("/nuts").text == "3 of nuts"


def test_django_views_of_both_kinds_use_the_executor(executor, monkeypatch):
    import django
    from django.conf import settings
    from django.http import HttpResponse
    from django.test import AsyncClient, Client
    from django.urls import path

    async def awaiting(request, sku):
        return HttpResponse(await executor.run("stock", {"sku": sku}))

    def waiting(request, sku):
        return HttpResponse(executor.run_sync("stock", {"sku": sku}))

    urls = ModuleType("shop_urls")
    urls.urlpatterns = [path("async/<sku>", awaiting), path("sync/<sku>", waiting)]
    monkeypatch.setitem(sys.modules, "shop_urls", urls)
    settings.configure(ROOT_URLCONF="shop_urls", ALLOWED_HOSTS=["*"], SECRET_KEY="test")
    django.setup()
    for url in ("/async/nuts", "/sync/nuts"):
        assert (
            Client().get(url).content == asyncio.run(AsyncClient().get(url)).content == b"3 of nuts"
        )


def test_a_celery_worker_runs_tools_and_hands_back_their_errors(executor):
    from celery import Celery
    from celery.contrib.testing.worker import start_worker

    from agent_adapter.errors import ToolArgsInvalid

    app = Celery(broker="memory://", backend="cache+memory://", set_as_current=False)
    app.conf.update(
        broker_transport_options={"polling_interval": 0.01}, worker_hijack_root_logger=False
    )

    @app.task(name="stock")
    def task(sku):
        return executor.run_sync("stock", {"sku": sku}, timeout=30)

    with start_worker(app, perform_ping_check=False):
        assert task.delay("nuts").get(timeout=30, interval=0.01) == "3 of nuts"
        with pytest.raises(ToolArgsInvalid, match="sku"):
            task.delay(None).get(timeout=30, interval=0.01)
