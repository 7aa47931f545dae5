"""Two replicas on Postgres serve 200 callers, while one is killed and the file is reloaded."""

import asyncio
import itertools
import os
import threading
import time
from collections import Counter
from pathlib import Path
from uuid import uuid4

import httpx2
import pytest

import agent_adapter as aa
from agent_adapter.audit import search
from agent_adapter.integrations.mcp import APPROVAL_ID_META, ERROR_KIND_META

CALLERS = [f"user{number}" for number in range(200)]
MAX_CALLS, MAX_PROCESSES = 5, 6
REVISION = "2026-07-28"


class Balancer:
    """Each request goes to the next replica, and is made again elsewhere if it gets no answer."""

    def __init__(self, http, urls):
        self.http, self.turns = http, itertools.cycle(urls)
        self.answered, self.done, self.lost = Counter(), Counter(), 0

    async def call(self, caller, tool, text):
        meta = {"protocolVersion": REVISION, "clientCapabilities": {}}
        params = {"name": tool, "arguments": {"text": text}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": it for key, it in meta.items()}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"Mcp-Protocol-Version": REVISION, "Mcp-Method": "tools/call", "Mcp-Name": tool}
        headers |= {"Authorization": f"Bearer {caller}", "Accept": "application/json"}
        while True:
            try:
                reply = await self.http.post(f"{next(self.turns)}/mcp", json=body, headers=headers)
            except httpx2.TransportError as error:
                self.lost += not isinstance(error, httpx2.ConnectError)
                continue
            said = reply.json()["result"]["_meta"]
            self.answered[said.get(ERROR_KIND_META, "ok")] += 1
            self.done[tool, caller] += ERROR_KIND_META not in said
            return said


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it reads /proc")
async def test_no_effect_repeats_and_every_limit_holds(home, state_servers, monkeypatch):
    monkeypatch.setenv("AGENT_ADAPTER_TOKENS", ",".join(f"{name}={name}" for name in CALLERS))
    began = time.time()
    settings = {
        "mcpServers": {"desk": home.desk("desk") | {"max_processes": MAX_PROCESSES}},
        "state": state_servers("postgres"),
        "run": uuid4().hex,
        "approvals": {"wait_s": 0, "leave_to_policy": "desk_jot"},
        "policy": {"limits": {"max_calls": MAX_CALLS}},
    }
    home.write(**settings)
    await asyncio.to_thread(home.run, "lock", "--yes")
    reviewer, doomed, at_once = aa.Executor(state=settings["state"]), type(home)(), 40
    door, done, most_alive = asyncio.Semaphore(at_once), 0, 0

    def noted(start):
        return [line.split()[-1] for line in home.noted("desk") if line.startswith(start)]

    async def story(caller):
        nonlocal done, most_alive
        async with door:
            parked = await balancer.call(caller, "desk_send", caller)
            await reviewer.decide(parked[APPROVAL_ID_META], True)
            await asyncio.gather(*(balancer.call(caller, "desk_send", caller) for _ in range(2)))
            for tool in itertools.islice(itertools.cycle(["desk_say", "desk_jot"]), MAX_CALLS):
                last = await balancer.call(caller, tool, caller)
            assert last[ERROR_KIND_META] == "run-limit-exceeded"
        done += 1
        if done % 10 == 0:
            most_alive = max(most_alive, sum(home.is_alive(int(p)) for p in noted("started")[-60:]))
        if done == 50:
            home.write(**settings, prices={"desk_jot": 0.01})
        if done == 100:
            doomed.process.kill()

    with home.serving() as one, doomed.serving() as two:
        for replica in (home, doomed):  # or a full pipe would stop it
            threading.Thread(target=list, args=[replica.process.stderr], daemon=True).start()
        at_start = megabytes(home.process.pid)
        async with httpx2.AsyncClient(timeout=120) as http:
            balancer = Balancer(http, [one, two])
            await asyncio.gather(*map(story, CALLERS))
        grown = megabytes(home.process.pid) - at_start
        home.process.terminate()
        home.process.wait()
    sent, ran = Counter(noted("ran send")), Counter(noted("ran "))
    where = settings["state"]
    rows = await asyncio.to_thread(lambda: list(search(where, since=began, names=where)))
    assert set(sent.values()) == {1} and len(sent) >= len(CALLERS) - balancer.lost
    assert max(ran.values()) <= MAX_CALLS
    # Of two identical calls at once, the second can find the first still running.
    expected = {"ok", "approval-pending", "run-limit-exceeded", "recovery-needs-decision"}
    assert balancer.answered.keys() <= expected and balancer.answered["ok"] > 2 * len(CALLERS)
    assert most_alive <= 2 * (MAX_PROCESSES + 1) and grown < 100
    assert sum(row.action == "settings.loaded" for row in rows) == 4
    calls = [row for row in rows if row.decision in ("allowed", "approved")]
    lines = (line.split() for line in home.noted("desk") if line.startswith("ran "))
    reached = Counter((f"desk_{tool}", caller) for _, tool, caller in lines)
    assert {tool for tool, _ in reached} == {"desk_send", "desk_say", "desk_jot"}
    assert reached <= Counter((row.tool, row.caller) for row in calls)
    written = Counter({call: n for call, n in balancer.done.items() if call[0] == "desk_jot"})
    assert written <= Counter((row.tool, row.caller) for row in calls if row.outcome == "ok")
    print(f"{reached.total()} calls ran, {balancer.lost} were cut off; {most_alive=}, {grown=:.0f}")


async def test_a_read_that_is_running_when_its_gateway_is_killed_is_in_the_log(home, eventually):
    home.write(mcpServers={"desk": home.desk("desk")})
    await asyncio.to_thread(home.run, "lock", "--yes")
    os.mkfifo("gate")
    with home.serving("--allow-anonymous") as url:
        async with httpx2.AsyncClient() as http:
            read = asyncio.create_task(http.post(f"{url}/tools/desk_wait/call", json={}))
            await eventually(lambda: "ran wait" in home.noted("desk"))
            home.process.kill()
            await asyncio.gather(read, return_exceptions=True)
    await asyncio.to_thread(Path("gate").write_text, "")  # so that its program ends
    (row,) = search(".agent_adapter/audit", action="call")
    assert (row.tool, row.decision, row.outcome) == ("desk_wait", "allowed", "")
