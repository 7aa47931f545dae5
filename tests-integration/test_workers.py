"""Four processes on one store keep every limit as one would."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from agent_adapter.testing import services

WORKER = """
import asyncio, json, sys, time
import agent_adapter as aa
from agent_adapter.hooks import Rate
from agent_adapter.policy import load_policy

registry, ran, turns = aa.Registry(), [], []

for name, options in {
    "counted": {}, "coupon": {"once_per_run": True}, "priced": {}, "paced": {"kind": "paced"},
    "capped": {},
}.items():
    async def act(ctx: aa.ToolContext) -> None:
        ran.append(ctx.run_id)
    registry.wrap(act, name=name, description=name, **options)

async def wait_for_turn(seconds):
    turns.append(seconds)

async def main():
    plain = aa.Executor(registry, state=sys.argv[1])
    prices = aa.Prices.load({"tools": {"priced": {"per_call": 0.25}}})
    executors = {
        "counted": aa.Executor(registry, state=plain.state, limits=aa.RunLimits(max_calls=17)),
        "coupon": plain,
        "capped": plain.derive(policy=load_policy({"rules": [
            {"tools": "capped", "allow": False, "when": "len(calls('capped', per='global')) >= 23"}
        ]})),
        "priced": plain.derive(hooks=[aa.BudgetHook(2.75, scope="global", prices=prices)]),
        "paced": plain.derive(
            hooks=[aa.RateLimitHook({"paced": Rate(5, 5 * 3600)}, sleep=wait_for_turn)]
        ),
    }
    await plain.pending()
    print("ready", flush=True)
    sys.stdin.readline()
    results = await asyncio.gather(*(
        executor.run_call(aa.ToolCall(name=name), aa.ToolContext(name))
        for _ in range(10) for name, executor in executors.items()
    ))
    errors = sorted({result.error.kind for result in results if result.error})
    print(json.dumps({"ran": ran, "turns": turns, "errors": errors}))

asyncio.run(main())
"""
SERVERS = {"redis": services.redis_server, "postgres": services.postgres_server}


@pytest.mark.parametrize("store", ["sqlite", *SERVERS])
def test_four_processes_keep_calls_single_uses_a_cap_a_rate_and_a_budget(store, tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(SERVERS[store]()).url if store in SERVERS else "state.db"
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        command, workers = [sys.executable, "-c", WORKER, url], []
        for _ in range(4):
            workers.append(
                stack.enter_context(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
            )
            stack.callback(workers[-1].kill)
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 4
        for worker in workers:
            print(file=worker.stdin, flush=True)
        reports = [json.loads(worker.stdout.readline()) for worker in workers]
    ran = [name for report in reports for name in report["ran"]]
    assert {name: ran.count(name) for name in set(ran)} == {
        "counted": 17,
        "coupon": 1,
        "capped": 23,
        "priced": 11,
        "paced": 40,
    }
    # Five start at once, and each of the rest has an hour of its own.
    hours = sorted(round(seconds / 3600) for report in reports for seconds in report["turns"])
    assert hours == list(range(1, 36))
    errors = {kind for report in reports for kind in report["errors"]}
    assert errors == {"run-limit-exceeded", "budget-exceeded", "approval-denied"}
