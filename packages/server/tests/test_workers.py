import asyncio
from collections import Counter

import pytest

CLIENTS = 200
GROUP = 4
"""So many clients send the same key at once, and then race to decide the same call."""


@pytest.fixture
def workers(spawn, redis_url):
    command = ["-m", "agent_adapter.server", "--registry", "bank:registry", "--port", "0"]
    command += ["--redis", redis_url, "--approvals", redis_url, "--no-mcp"]
    tokens = "YW5u===ann, rita=rita+approvals:decide"
    return [spawn(*command, AGENT_ADAPTER_TOKENS=tokens).url for _ in range(2)]


async def test_200_clients_on_two_workers_have_each_effect_once(workers, connect, tmp_path):
    statuses, start = Counter(), asyncio.Barrier(CLIENTS)

    async def settled(ann, tool, name):
        while True:
            response = await ann.call(tool, {"name": name}, key=name, run_id=f"run-{name}")
            statuses[response.status_code] += 1
            if response.json().get("kind") != "request-in-progress":
                return response
            await asyncio.sleep(0.05)

    async def client(number):
        ann, rita = connect(workers[number % 2], "YW5u==", "rita")
        group = number // GROUP
        await start.wait()
        assert (await settled(ann, "deposit", f"in{group}")).json()["result"] == f"in{group}"
        approval_id = (await settled(ann, "withdraw", f"out{group}")).json()["approval_id"]
        await start.wait()
        approves = group % 2 == 0 or number % GROUP < 2
        decision = await rita.decide(approval_id, approves)
        statuses[decision.status_code] += 1
        outcome = await settled(ann, "withdraw", f"out{group}")
        return approval_id, decision.status_code, approves, outcome.status_code

    async with asyncio.TaskGroup() as tasks:
        clients = [tasks.create_task(client(number)) for number in range(CLIENTS)]

    expected = []
    for group in range(CLIENTS // GROUP):
        seen = [task.result() for task in clients[group * GROUP : (group + 1) * GROUP]]
        ids, decisions, answers, outcomes = zip(*seen, strict=True)
        assert (len(set(ids)), sorted(decisions)) == (1, [200, 409, 409, 409])
        was_approved = answers[decisions.index(200)]
        assert set(outcomes) == {200 if was_approved else 403}
        expected += [f"in{group}", f"out{group}"][: 1 + was_approved]
    effects = [line.split() for line in (tmp_path / "effects.txt").read_text().splitlines()]
    assert sorted(name for name, _ in effects) == sorted(expected)
    assert len({process for _, process in effects}) == 2
    assert max(statuses) < 500

    for url in workers:
        ann, rita = connect(url, "YW5u==", "rita")
        assert "tool.finish" in (await ann.get("/runs/run-in0/events?follow=false")).text
        assert len((await ann.get("/runs/run-in0/ledger")).json()["entries"]) == 1
        assert (await rita.get("/runs/run-in0/ledger")).status_code == 403
