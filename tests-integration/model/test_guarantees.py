"""Random calls, decisions, kills, outages and deploys, checked against a reference model.

`AA_MODEL_SEEDS` and `AA_MODEL_STEPS` make it longer, as the `model` session does.
"""

import os
from collections import Counter
from contextlib import AsyncExitStack, aclosing, contextmanager
from dataclasses import replace

import pytest
from reference import Violation
from world import World

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.exec._many.batch import asks_for
from agent_adapter.state import Delete, MemoryStateStore, Put, version_of
from agent_adapter.testing import services

SEEDS = int(os.environ.get("AA_MODEL_SEEDS", "1"))
STEPS = int(os.environ.get("AA_MODEL_STEPS", "150"))
SERVERS = {
    "redis": services.redis_server,
    "postgres": services.postgres_server,
    "dynamodb": services.dynamodb_server,
}
PATH = "agent_adapter.exec._call"


@pytest.fixture(params=["memory", "sqlite", *SERVERS])
async def stores(request, tmp_path, monkeypatch):
    """A connection of its own for each of three workers."""
    if request.param == "memory":
        yield [MemoryStateStore()] * 3
    elif request.param == "sqlite":
        yield [aa.open_store(tmp_path / "state.db", "state") for _ in range(3)]
    else:
        async with AsyncExitStack() as stack:
            url = stack.enter_context(SERVERS[request.param]()).url
            if request.param == "dynamodb":
                url = f"dynamodb://state?region=us-east-1&endpoint_url={url}"
                for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
                    monkeypatch.setenv(name, "test")
            opened = [aclosing(aa.open_store(url, "state")) for _ in range(3)]
            connected = [await stack.enter_async_context(store) for store in opened]
            if request.param == "dynamodb":
                await connected[0].create_table()
            yield connected


@pytest.mark.timeout(300 * SEEDS * max(STEPS // 150, 1))
async def test_the_guarantees_hold(stores):
    seen = Counter()
    for seed in range(SEEDS * (20 if isinstance(stores[0], MemoryStateStore) else 1)):
        seen += await World(seed, stores).play(STEPS)
    # Or else it would pass by never coming to what matters.
    assert {"ok", "replayed", "approval-pending", "approval-denied", "unavailable"} <= set(seen)
    print(f"{sum(seen.values())} outcomes checked: {dict(seen)}")


class Careless(MemoryStateStore):
    """It lets the last writer win."""

    async def commit(self, writes):
        found = await self.get([write.key for write in writes])
        pairs = zip(writes, map(version_of, found), strict=True)
        return await super().commit(
            [replace(w, expect=now) if isinstance(w, Put | Delete) else w for w, now in pairs]
        )


class Forgetful(MemoryStateStore):
    """It loses the records of runs."""

    async def commit(self, writes):
        return await super().commit([write for write in writes if write.key.kind != "run"])


@contextmanager
def denying(what=""):
    try:
        yield
    except OSError:
        raise aa.ApprovalDenied("the store failed") from None


async def passing(call, ticket):
    return ticket


def shared_by_callers(pointer):
    return lambda store, run_id, call_id, owner: pointer(store, run_id, call_id, "")


FAULTS = {
    "a rule that is never asked": ({1}, {f"{PATH}.approval.admit": passing}),
    "a store with no versions": ({2, 3, 7, 9}, Careless),
    "an edit that is dropped": (
        {2},
        {"agent_adapter.approval.ApprovalRequest.unmasked": lambda self, _: self.arguments},
    ),
    "writes that leave no record": ({3}, {f"{PATH}.past.leaves_effect": lambda *_: False}),
    "ids that a loop takes as they come": (
        {3},
        {"agent_adapter.exec._loop.turns.Turns.id_for": lambda self, call, _: call.id},
    ),
    "a reviewer's view with no mask": (
        {4},
        {"agent_adapter.approval.ApprovalRequest.masked": lambda _, arguments: arguments},
    ),
    "a batch that drops a result": (
        {5},
        {"agent_adapter.exec._many.batch.asks_for": lambda _, calls: asks_for(_, calls)[:1]},
    ),
    "records that callers share": (
        {3, 6, 10},
        {
            "agent_adapter.approval.StateApprovalStore.pointer": shared_by_callers(
                StateApprovalStore.pointer
            )
        },
    ),
    "a store that forgets runs": ({7, 9}, Forgetful),
    "an outage that denies": ({8}, {f"{PATH}.recall.failing_closed": denying}),
    "untrusted content that holds no write": ({9}, {f"{PATH}.trust.admit": passing}),
    "calls that a deploy makes strangers": (
        {3, 10},
        {
            f"{PATH}.identity.Identity.was_made_with": lambda *_: False,
            f"{PATH}.past.was_asked_alike": lambda *_: False,
        },
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_the_model_catches_a_planted_fault(fault, monkeypatch):
    guarantees, planted = FAULTS[fault]
    for target, faulty in planted.items() if isinstance(planted, dict) else ():
        monkeypatch.setattr(target, faulty)
    with pytest.raises(Violation) as caught:
        for seed in range(20):
            store = MemoryStateStore() if isinstance(planted, dict) else planted()
            await World(seed, [store] * 3).play(150)
    assert caught.value.guarantee in guarantees, caught.value
