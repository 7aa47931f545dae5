"""What a policy adds to a call."""

import asyncio
import tempfile
from functools import partial

from agentmesh.governance import govern
from harness import Row, race
from subjects import ARGUMENTS, f_sync, registry

import agent_adapter as aa
from agent_adapter.audit import audit
from agent_adapter.policy import load_policy

BATCH, KEY = 500, "k" * 32
OTHERS = [
    {"tools": f"other_{n}_*", "allow": n % 2 == 0, "teams": [f"t{n}"], "optional": True}
    for n in range(99)
]
CASES = {"that allow it": {}, "with a condition on it": {"confirm": "a > 100"}}
TOOLKIT_POLICY = """
apiVersion: governance.toolkit/v1
name: cap
agents: ["*"]
default_action: allow
rules:
  - {name: cap, condition: "a.value > 100", action: deny}
"""


async def rows():
    plain = aa.Executor(registry())
    for case, more in CASES.items():
        rules = [*OTHERS, {"tools": "f*", "allow": True, **more}]
        ruled = aa.Executor(registry(), policy=load_policy({"default": "deny", "rules": rules}))
        works = [lambda on=executor: on.run("f", ARGUMENTS) for executor in (ruled, plain)]
        times = await race(*works, calls=2000)
        yield Row(f"A call under 100 rules {case}", "ours with no policy", *times, 1.5)
    async for row in _beside_the_toolkit():
        yield row
    yield await _over_calls()


async def _beside_the_toolkit():
    theirs = govern(f_sync, policy=TOOLKIT_POLICY)
    rules = [{"tools": "f*", "allow": False, "when": "a > 100"}]
    ours, by_default = (
        aa.Executor(registry(), policy=load_policy({"rules": rules})) for _ in range(2)
    )

    async def governed():
        for _ in range(BATCH):
            theirs(**ARGUMENTS)

    async def audited(executor, log):
        for _ in range(BATCH):
            await executor.run("f", ARGUMENTS)
        log.flush()  # or a part of the writing would fall outside the round

    def sync_calls():
        for _ in range(BATCH):
            ours.run_sync("f_sync", ARGUMENTS)
        log.flush()

    with (
        tempfile.TemporaryDirectory() as folder,
        audit(ours, folder=f"{folder}/all", key=KEY, all_calls=True) as log,
        audit(by_default, folder=f"{folder}/default", key=KEY) as default_log,
    ):
        times = await race(
            partial(audited, by_default, default_log),
            partial(audited, ours, log),
            partial(asyncio.to_thread, sync_calls),  # since sync code has no running loop
            governed,
            rounds=20,
        )
    default, every, from_sync, other = (time / BATCH for time in times)
    peer = "Agent Governance Toolkit `govern`"
    yield Row("A call under a condition, audited with the defaults", peer, default, other, 0.2)
    yield Row("The same, with every call in the log", peer, every, other, 0.2)
    yield Row("The same from sync code, with a sync tool", peer, from_sync, other, 0.5)


async def _over_calls():
    when = "sum(c.a for c in calls('f', per='user', within='24h')) + a > 1e9"
    policy = load_policy({"rules": [{"tools": "f", "allow": False, "when": when}]})
    executor, best = aa.Executor(registry(), policy=policy), {}
    for user, earlier in [(f"user-{n}", 100 if n % 4 else 10_000) for n in range(8)]:
        work = partial(executor.run, "f", ARGUMENTS, aa.ToolContext(user_id=user))
        for _ in range(earlier):
            await work()
        (took,) = await race(work, calls=16, rounds=3)
        best[earlier] = min(took, best.get(earlier, took))
    return Row("A sum over `calls`, after 10,000", "ours after 100", best[10_000], best[100], 1.5)
