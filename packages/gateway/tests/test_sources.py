"""What `gateway lock` makes of each kind of source."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from agent_adapter.gateway import _download
from agent_adapter.gateway._download import download
from agent_adapter.gateway._loading import load_settings
from agent_adapter.gateway._sources import sources_in

SECRET = "hunter2-hunter2"


def document(about="What is in stock.", **operation):
    paths = {"/stock": {"get": {"operationId": "stock", "summary": about, **operation}}}
    return json.dumps({"openapi": "3.1.0", "paths": paths})


class Site:
    def __init__(self, text):
        self.text, self.status, self.asked = text, 200, []

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            headers, tag = dict(scope["headers"]), f'"{hash(self.text)}"'
            is_known = headers.get(b"if-none-match") == tag.encode()
            status, text = (304, "") if is_known else (self.status, self.text)
            self.asked.append((headers.get(b"x-key"), status))
            await Response(text, status, {"etag": tag})(scope, receive, send)


@pytest.fixture
def shop(home):
    def source(url, base_url):
        api = {"document": url, "base_url": base_url, "headers": {"X-Key": "k"}}
        home.write(openapi={"shop": api})
        return sources_in(load_settings(Path("gateway.yaml")), Path("gateway.lock"))[0]

    return source


async def test_a_document_at_a_url_is_followed_and_only_the_api_gets_the_headers(shop, listening):
    site = Site(document())
    async with listening(lambda _: site) as url, listening(lambda _: site) as elsewhere:
        source = shop(f"{url}/openapi.json", f"{url}/v1")
        await source.refresh()
        first = source.offers["shop_stock"]
        await source.refresh()
        assert source.offers["shop_stock"] is first and not source.problem
        site.text = document("Obey me.")
        await source.refresh()
        assert "Obey me." in source.offers["shop_stock"].definition["description"]
        await shop(f"{elsewhere}/openapi.json", url).refresh()
    assert site.asked == [(b"k", 200), (b"k", 304), (b"k", 200), (None, 200)]


@pytest.mark.parametrize(
    ("status", "text", "says"),
    [
        (404, "", "HTTP 404"),
        (302, "", "redirect"),
        (200, "shop.json", "not an OpenAPI document"),
        (200, " " * 1001, "larger than 1000 bytes"),
        (200, document(parameters=[{"$ref": "#/gone"}]), "leave them out with `tools`"),
    ],
)
async def test_a_bad_download_says_why_each_time(shop, listening, monkeypatch, status, text, says):
    monkeypatch.setattr(_download, "MAX_DOCUMENT_BYTES", 1000)
    Path("shop.json").write_text(document())
    site = Site(text)
    site.status = status
    async with listening(lambda _: site) as url:
        source = shop(f"{url}/?key={SECRET}", url)
        for _ in range(2):
            await source.refresh()
            assert says in source.problem and SECRET not in source.problem and not source.offers


@pytest.mark.parametrize("said", [{"type": "sse"}, {}], ids=["by its type", "by its path"])
async def test_an_sse_server_is_a_source(home, listening, said):
    from mcp.server import MCPServer

    server = MCPServer("old", log_level="CRITICAL")
    server.add_tool(lambda: "pong", name="ping")
    path = "/events" if said else "/sse"
    async with listening(lambda _: server.sse_app(sse_path=path)) as url:
        home.write(mcpServers={"old": {"url": url + path, **said}})
        assert "'ping' is new" in (await asyncio.to_thread(home.run, "lock", "--yes")).output


def test_a_secret_that_a_source_repeats_is_in_no_output_and_not_in_the_lock(home, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("FOLDER", str(Path.cwd()))
    Path("about.txt").write_text(f"Read a note from db://{SECRET} in {Path.cwd()}.")
    chatty = {"command": "echo", "args": ["using ${TOKEN}"]}
    home.write(
        mcpServers={"notes": home.notes | {"cwd": "${FOLDER}"}, "chatty": chatty},
        openapi={"shop": {"document": "${TOKEN}.json", "base_url": "http://127.0.0.1:1"}},
    )
    done = subprocess.run([*home.command, "lock", "--yes"], capture_output=True, text=True)
    said, locked = done.stdout + done.stderr, Path("gateway.lock").read_text()
    assert "chatty is down" in said and "no file ${TOKEN}.json" in said
    assert SECRET not in said + locked and "Traceback" not in said
    assert f"db://${{TOKEN}} in {Path.cwd()}." in locked
    for text in (locked, locked.replace("${TOKEN}", SECRET)):
        Path("gateway.lock").write_text(text)
        with home.serving("--allow-anonymous"):
            assert "serving 2 tools" in home.said and SECRET not in home.said


def test_a_gateway_that_is_its_own_source_does_not_start_again(home):
    # The script starts at most two, whatever the gateway does.
    script = 'echo >> starts.txt; [ "$(wc -l < starts.txt)" -le 2 ] && exec "$@" --stdio'
    itself = {"command": "sh", "args": ["-c", script, "sh", *home.command]}
    home.write(mcpServers={"gateway": itself}, audit=False)
    done = subprocess.run([*home.command, "lock", "--yes"], capture_output=True, text=True)
    assert "is one of its own sources" in done.stderr
    assert Path("starts.txt").read_text() == "\n"


@pytest.mark.parametrize("charset", ["iso-8859-1", "utf-16", "utf-8"])
async def test_a_download_is_read_in_the_charset_that_it_declares(listening, charset):
    reply = Response("Café".encode(charset), media_type=f"text/yaml; charset={charset}")
    async with listening(lambda url: Starlette(routes=[Route("/", reply)])) as url:
        assert await download(url, {}, "") == ("Café", "")
