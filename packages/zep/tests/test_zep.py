"""Zep's real client against a stand-in, which follows what that client's source says of the API."""

import asyncio
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import httpx
import pytest
from zep_cloud.client import AsyncZep, Zep

from agent_adapter.errors import ConfigError
from agent_adapter.memory import MemoryFailed, MemoryRecord, MemoryScope, ZepMemory
from agent_adapter.testing.contracts import MemoryContract

ANN = MemoryScope(user_id="ann@example.com")


def words(text):
    return set(re.findall(r"\w+", text.lower()))


class StandIn:
    """Its pages hold two items, and it erases only when asked how the task is doing."""

    def __init__(self):
        self.users, self.graphs, self.tasks, self.requests = {}, {}, {}, []
        self.outcome, self.lock = "succeeded", threading.Lock()

    def answer(self, method, path, query, body):
        match [method, *path.strip("/").split("/")]:
            case ["POST", "users", "lookup"]:
                return 200, {"uuid": self.users[body["user_id"]]}
            case ["POST", "users"] if body["user_id"] in self.users:
                return 409, {}
            case ["POST", "users"]:
                user = self.users[body["user_id"]] = str(uuid4())
                self.graphs[user] = {}
                return 201, {"uuid": user}
            case ["DELETE", "users", user]:
                name = {id: name for name, id in self.users.items()}[user]
                return self.later(lambda: (self.users.pop(name), self.graphs.pop(user)))
            case ["POST", "graphs", _, "episodes"] if len(body["data"]) > 10_000:
                return 400, {}
            case ["POST", "graphs", user, "episodes"]:
                metadata = body["metadata"]
                assert len(metadata) <= 10 and all(type(v) is str for v in metadata.values())
                episode = {"uuid": str(uuid4()), "content": body["data"], "metadata": metadata}
                self.graphs[user][episode["uuid"]] = episode
                return 202, {"episode": episode}
            case ["POST", "graphs", user, "episodes", "list"]:
                return self.page(list(self.graphs[user].values()), query)
            case ["GET", "graphs", user, "episodes", id]:
                return 200, self.graphs[user][id]
            case ["DELETE", "graphs", user, "episodes", id]:
                return self.later(lambda: self.graphs[user].pop(id))
            case ["POST", "graphs", user, "search", "episodes"]:
                wanted = body.get("filters", {}).get("metadata_filters", {}).get("filters", [])
                found = [
                    episode | {"score": score}
                    for episode in self.graphs[user].values()
                    if (score := len(words(body["query"]) & words(episode["content"])))
                    and all(
                        episode["metadata"].get(f["property_name"]) == f["value"] for f in wanted
                    )
                ]
                return self.page(sorted(found, key=lambda episode: -episode["score"]), query)
            case ["GET", "tasks", id]:
                if self.outcome == "succeeded":
                    self.tasks.pop(id)()
                return 200, {"uuid": id, "status": self.outcome}
        return 400, {}

    def later(self, work):
        self.tasks[id := str(uuid4())] = work
        return 202, {"task": {"uuid": id, "status": "pending"}}

    def page(self, items, query):
        end = int(query.get("cursor") or 0) + 2
        return 200, {
            "items": items[end - 2 : end],
            "next_cursor": str(end) if items[end:] else None,
        }


@pytest.fixture
def zep():
    zep = StandIn()

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            url, sent = (
                urlsplit(self.path),
                self.rfile.read(int(self.headers["content-length"] or 0)),
            )
            with zep.lock:
                zep.requests.append(f"{self.path} {sent.decode()}")
                try:
                    query, body = dict(parse_qsl(url.query)), json.loads(sent or "{}")
                    status, reply = zep.answer(self.command, url.path, query, body)
                except KeyError:
                    status, reply = 404, {}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        zep.url = f"http://127.0.0.1:{server.server_port}"
        yield zep
        server.shutdown()


@pytest.fixture(params=[Zep, AsyncZep])
async def memory(request, zep):
    with httpx.Client(trust_env=False) as blocking:
        async with httpx.AsyncClient(trust_env=False) as awaited:
            http = blocking if request.param is Zep else awaited
            yield ZepMemory(request.param(base_url=zep.url, api_key="key", httpx_client=http))


class TestContract(MemoryContract):
    pass


async def test_zep_sees_only_a_hash_of_the_user_and_erasing_removes_that_user(memory, zep):
    await memory.add(MemoryRecord(scope=ANN, text="Likes tea"))
    # The hash is part of the stored format: with another, every memory would be lost.
    assert list(zep.users) == ["aa2479eca5c8cd7397d339012f8e3d252b03ce1136"]
    assert await memory.delete(scope=ANN) == 1
    assert zep.users == zep.graphs == {}
    assert not any("example.com" in request for request in zep.requests)


async def test_first_adds_may_race_and_every_page_is_read(memory, zep):
    await asyncio.gather(*(memory.add(MemoryRecord(scope=ANN, text=f"tea {n}")) for n in range(5)))
    assert len(zep.users) == 1
    assert len(await memory.export(ANN)) == len(await memory.search("tea", ANN)) == 5


async def test_an_erasure_that_zep_does_not_finish_is_an_error(memory, zep):
    kept, zep.outcome = await memory.add(MemoryRecord(scope=ANN, text="tea")), "partial"
    with pytest.raises(MemoryFailed, match="is partial; delete again"):
        await memory.delete(scope=ANN)
    assert await memory.export(ANN) == [kept]


async def test_a_cursor_that_never_ends_is_an_error_and_not_a_short_export(memory, zep):
    await memory.add(MemoryRecord(scope=ANN, text="tea"))
    zep.page = lambda items, _: (200, {"items": items, "next_cursor": "x"})
    with pytest.raises(MemoryFailed, match="same page"):
        await asyncio.wait_for(memory.export(ANN), 20)


async def test_an_episode_that_another_worker_has_just_erased_does_not_stop_an_erasure(memory, zep):
    session = ANN.model_copy(update={"session_id": "1"})
    first, _ = [await memory.add(MemoryRecord(scope=session, text=text)) for text in ("a", "b")]
    answer = zep.answer

    def racing(method, path, *more):
        if method == "DELETE" and path.endswith(first.id):
            [graph] = zep.graphs.values()
            del graph[first.id]
            return 404, {}
        return answer(method, path, *more)

    zep.answer = racing
    assert await memory.delete(scope=session) == 1
    assert await memory.export(ANN) == []


async def test_a_malformed_id_never_reaches_zep(memory, zep):
    await memory.add(MemoryRecord(scope=ANN, text="tea"))
    zep.requests.clear()
    assert await memory.delete("..", scope=ANN) == 0 and zep.requests == []


async def test_reading_creates_no_user(memory, zep):
    assert await memory.search("tea", ANN) == await memory.export(ANN) == [] and not zep.users


def test_the_client_comes_from_the_environment_or_is_checked(monkeypatch):
    with pytest.raises(ConfigError, match="set ZEP_API_KEY"):
        ZepMemory()
    with pytest.raises(ConfigError, match="Zep or AsyncZep, not str"):
        ZepMemory("key")
    monkeypatch.setenv("ZEP_API_KEY", "key")
    assert isinstance(ZepMemory().client, Zep)


async def test_a_text_that_is_too_long_and_a_wrong_key_are_named(memory, zep):
    with pytest.raises(MemoryFailed, match="over 10,000 characters"):
        await memory.add(MemoryRecord(scope=ANN, text="tea " * 3000))
    zep.answer = lambda *request: (401, {})
    with pytest.raises(MemoryFailed, match="refused the API key"):
        await memory.search("tea", ANN)
