"""A refund that needs two people from finance, from the request to the agent's answer."""

import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.audit import read_entries, verify
from agent_adapter.state import MemoryStateStore
from agent_adapter.testing import Call, ScriptedModel

httpx2 = pytest.importorskip("httpx2")
agents = pytest.importorskip("agent_adapter.agents")
pytest.importorskip("agent_adapter.backends.slack")
KEY = "k" * 32


def until(check):
    deadline = time.monotonic() + 30
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def workers(slack, tmp_path):
    command = [sys.executable, Path(__file__).with_name("team_worker.py"), slack.url]
    started = [
        subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    for process in started:
        process.url = process.stdout.readline().strip()
    yield started
    for process in started:
        process.kill()
        process.communicate()


def test_two_people_approve_in_slack_and_a_browser_and_the_agent_finishes(
    workers, slack, page, tmp_path
):
    first, second = workers

    def review_as(name):
        page.goto("about:blank")
        page.goto(f"{second.url}/review#/approvals/{waiting}")
        page.get_by_label("Access token").fill(f"{name}-token")
        page.keyboard.press("Enter")

    (waiting,) = httpx2.post(f"{first.url}/chat").json()
    (message,) = until(lambda: slack.messages)
    for name in ("ray", "olga"):
        httpx2.post(f"{first.url}/slack/", **slack.click(message, "Approve", f"U{name.upper()}"))
        headers = {"authorization": f"Bearer {name}-token"}
        refused = httpx2.post(
            f"{second.url}/approvals/{waiting}/decision", json={"approved": True}, headers=headers
        )
        assert refused.status_code == 403 and "cannot approve" in slack.whispers[-1][1]
    httpx2.post(f"{first.url}/slack/", **slack.click(message, "Approve", "UANN"))
    until(lambda: "Approved so far by: ann" in slack.text(message))
    assert not (tmp_path / "refunds").exists()
    first.kill()  # the worker that parked the call has no more part in it
    review_as("bob")
    page.get_by_role("button", name="Approve").click()
    until(
        lambda: (tmp_path / "answers").exists() and "Approved by: ann, bob" in slack.text(message)
    )
    second.terminate()
    second.wait(40)
    assert (tmp_path / "answers").read_text() == "Done: refunded 900\n"
    assert (tmp_path / "refunds").read_text() == "900\n" and len(slack.messages) == 1
    assert verify(tmp_path / "audit", key=KEY).ok
    (used,) = [
        e for e in read_entries(tmp_path / "audit", key=KEY) if e["action"] == "approval.decided"
    ]
    assert used["data"]["approvers"] == ["ann", "bob"]


class Mortal:
    """A worker's way to the store and the world. It dies at the step with the number `fatal`."""

    def __init__(self, store, fatal=None):
        self._store, self._steps, self._fatal, self.is_dead = store, count(), fatal, False

    def step(self):
        self.is_dead = self.is_dead or next(self._steps) == self._fatal
        if self.is_dead:
            raise OSError("this worker is dead")

    async def commit(self, writes):
        self.step()
        is_made = await self._store.commit(writes)
        self.step()
        return is_made

    async def get(self, keys):
        return await self._while_alive(self._store.get(keys))

    async def find(self, kind, **filters):
        return await self._while_alive(self._store.find(kind, **filters))

    async def now(self):
        return await self._store.now()

    async def _while_alive(self, reading):
        found = await reading
        if self.is_dead:
            raise OSError("this worker is dead")
        return found


class Desk:
    """A worker whose every commit and effect has a step before it and a step after it."""

    def __init__(self, life, world):
        def effect(name, value):
            life.step()
            world[name].append(value)
            life.step()

        class Notifier:
            async def send(self, notice):
                effect("notices", notice.kind)

        def refund(amount: int) -> str:
            effect("refunds", amount)
            return "refunded"

        def clerk(request):
            return "Done." if request.messages[-1].role == "tool" else Call("refund", {"amount": 9})

        registry, self.world = aa.Registry(), world
        registry.wrap(refund, description="Refund.", effects="write", approvers={"count": 2})
        self.port = aa.DeferredApproval(StateApprovalStore(life), notify=Notifier())
        self.executor = aa.Executor(registry, state=life, approval=self.port)
        self.agent = agents.Agent("desk", model=ScriptedModel(clerk), tools=["refund"])
        self.worker = aa.Worker(
            self.executor,
            agents=[self.agent],
            on_result=lambda c: effect("answers", c.result.output),
        )

    async def work(self):
        """Take the story on from where it stands. A user whose request was stored sends no more."""
        if not await self.port.store.list():
            await self.agent.run("Refund me", executor=self.executor, user_id="ray", thread_id="t")
        for name in ("ann", "bob"):
            await self.port.outbox.flush()
            for record in await self.executor.pending():
                await self.executor.decide(record.approval_id, True, decided_by=name)
        await self.port.outbox.flush()
        for record in await self.executor.in_doubt():  # as a person would, after looking
            how = {"value": "refunded"} if self.world["refunds"] else {"rerun": True}
            await self.executor.settle(record.approval_id, **how)
        await self.worker.run_once()


async def test_a_worker_that_dies_at_any_step_loses_no_notice_and_repeats_no_effect(monkeypatch):
    now, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: now() + ahead[0])
    for fatal in count():
        store = MemoryStateStore(clock=time.time)
        world = {"notices": [], "refunds": [], "answers": []}
        doomed = Desk(life := Mortal(store, fatal), world)
        with suppress(aa.AdapterError, OSError):
            await doomed.work()
        doomed.port.outbox.stop(0)
        if not life.is_dead:
            break
        heir = Desk(Mortal(store), world)
        for _ in range(3):
            ahead[0] += 61  # the dead worker's leases run out
            await heir.work()
        heir.port.outbox.stop(0)
        assert world["refunds"] == [9], fatal
        assert {"requested", "approved"} <= {*world["notices"]}, fatal
        assert world["answers"][-1:] == ["Done."], fatal
    assert fatal > 40 and world["answers"] == ["Done."]
