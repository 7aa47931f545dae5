"""Listing 200 runs and opening one of 50,000 events, beside only parsing the same files."""

import json
import tempfile
import threading
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from harness import Row, race
from subjects import ARGUMENTS, registry

import agent_adapter as aa
from agent_adapter.viewer import Recorder, make_server

RUNS, EVENTS = 200, 50_000


async def fill(folder):
    executor = aa.Executor(registry())
    with Recorder(folder, max_queue=2 * EVENTS) as recorder:
        executor.add_sink(recorder)
        for number, calls in enumerate([10] * (RUNS - 1) + [EVENTS // 2]):
            ctx = executor.context(f"run-{number}")
            for _ in range(calls):
                await executor.run("f", ARGUMENTS, ctx=ctx)


def cold(folder, *paths):
    """What a new viewer answers to these requests."""
    with make_server(folder, port=0) as server:
        threading.Thread(target=server.serve_forever).start()
        root, token = server.url.partition("?")[0], {"Authorization": f"Bearer {server.token}"}
        try:
            asked = (Request(f"{root}api/{path}", headers=token) for path in paths)
            return [build_opener(ProxyHandler({})).open(request).read() for request in asked]
        finally:
            server.shutdown()


def parse_all(folder):
    for file in folder.glob("*.jsonl"):
        list(map(json.loads, file.read_bytes().splitlines()))


async def rows():
    with tempfile.TemporaryDirectory() as name:
        await fill(folder := Path(name))
        listing, opened = map(json.loads, cold(folder, "runs", f"runs/run-{RUNS - 1}"))
        assert (len(listing["runs"]), opened["run"]["events"]) == (RUNS, EVENTS)

        async def parse():
            parse_all(folder)

        async def lists():
            cold(folder, "runs")

        async def opens():
            cold(folder, "runs", f"runs/run-{RUNS - 1}")

        floor, *ours = (cost / 1000 for cost in await race(parse, lists, opens, rounds=3))
    peer = "parsing their JSON"
    yield Row("A new viewer lists 200 runs, one of 50,000 events", peer, ours[0], floor, 3, "ms")
    yield Row("It lists them and opens that one", peer, ours[1], floor, 10, "ms")
