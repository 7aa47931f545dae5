"""A program that runs on both formats. Under a release of format 1 it writes the samples.

`python shop.py FOLDER` starts each server, leaves work in every state on it, and dumps it.
"""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.exec import recover_tool_loop
from agent_adapter.flow import Call, Merge
from agent_adapter.hooks.builtin.budgets import Hold
from agent_adapter.testing import Call as Asks
from agent_adapter.testing import ScriptedModel, services

ORDERS = ("waiting", "approved", "denied", "done", "in doubt")
HOLD = Hold(key='["budget","global",""]', id="in flight", usd=0.25, expires_at=4e9)
PRICES = aa.Prices.load({"tools": {"rate": {"per_call": 0.25}}})
TURNS = [Asks("mail", {"order": "loop"}), Asks("refund", {"order": "loop"}), "Done."]


class State(BaseModel):
    order: str
    trail: Annotated[list[str], Merge.append] = []


def step(tool):
    return Call(tool, lambda state: {"order": state.order}, into="trail")


FLOW = aa.Flow("return", state=State).node("mail", step("mail")).node("refund", step("refund"))
FLOW.edge("mail", "refund").end("refund")
PLAIN = aa.Flow("letters", state=State).node("first", step("mail")).node("second", step("look"))
PLAIN.edge("first", "second").end("second")


class Shop:
    def __init__(self, checkpoints=None, budgets=None, **options):
        self.effects, self.hanging, registry = [], None, aa.Registry()

        async def act(name, order):
            if self.hanging and name != "mail":
                self.hanging.set()
                await asyncio.Future()
            self.effects.append(f"{name} {order}")
            return name

        def add(name, **options):
            async def tool(order: str) -> str:
                return await act(name, order)

            registry.wrap(tool, name=name, description=f"Do the {name}.", **options)

        add("refund", confirm=True)
        add("mail", effects="write")
        add("look", idempotent=True)
        add("rate")
        self.executor = aa.Executor(registry, **options)
        budget = aa.BudgetHook(1.0, scope="global", store=budgets, prices=PRICES, estimate_usd=0.25)
        self.buyer = aa.Executor(registry, hooks=[budget], **options)
        kept = {"checkpoints": checkpoints, "checkpoint_key": b"0123456789abcdef"}
        self.runner = aa.FlowRunner(self.executor, **kept) if checkpoints else None
        model = ScriptedModel(lambda r: TURNS[sum(m.role == "assistant" for m in r.messages)])
        self.loop = {"model": model, "registry": registry, "executor": self.executor, **kept}

    def refund(self, order):
        call = aa.ToolCall(id=order, name="refund", arguments={"order": order})
        return self.executor.run_call(call, self.executor.context(run_id="run", user_id="ann"))

    def recover_loop(self):
        return recover_tool_loop(run_id="loop", **self.loop)

    async def cut_short(self, work):
        self.hanging, task = asyncio.Event(), asyncio.ensure_future(work)
        await self.hanging.wait()
        self.hanging = None
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def fill(url, approvals):
    kinds = () if url is None else ("checkpoints", "budgets")
    stores = [aa.open_store(url, kind) for kind in kinds]
    shop = Shop(*stores, approval=aa.DeferredApproval(approvals))
    ids = {order: (await shop.refund(order)).approval_id for order in ORDERS}
    for order in ORDERS[1:]:
        await shop.executor.decide(ids[order], order != "denied")
    await shop.executor.resume(ids["done"])
    await shop.cut_short(shop.executor.resume(ids["in doubt"]))
    if stores:
        await shop.runner.run(FLOW, {"order": "flow"}, aa.ToolContext("paused"))
        await shop.runner.run(PLAIN, {"order": "over"}, aa.ToolContext("over"))
        await shop.cut_short(shop.runner.run(PLAIN, {"order": "cut"}, aa.ToolContext("running")))
        ask = [aa.Message(role="user", content="Go")]
        await aa.run_tool_loop(messages=ask, run_id="loop", **shop.loop)
        await shop.buyer.run("rate", {"order": "first"})
        await stores[1].reserve(HOLD, max_usd=1.0, now=0)


def in_sqlite(folder):
    path = folder / "scratch.db"
    asyncio.run(fill(path, aa.open_store(path, "approvals")))
    with closing(sqlite3.connect(path)) as db:
        (folder / "sqlite.sql").write_text("\n".join(db.iterdump()) + "\n")
    for file in folder.glob("scratch.db*"):
        file.unlink()


def in_postgres(folder):
    with services.postgres_server() as server:
        asyncio.run(fill(server.url, aa.open_store(server.url, "approvals")))
        dump = subprocess.check_output(["pg_dump", "--inserts", "-O", server.url], text=True)
    skipped = ("--", "SET ", "SELECT pg_catalog.set_config", "\\")
    lines = [line for line in dump.splitlines() if line and not line.startswith(skipped)]
    (folder / "postgres.sql").write_text("\n".join(lines) + "\n")


def in_redis(folder):
    from redis import Redis

    with services.redis_server() as server, Redis.from_url(server.url, decode_responses=True) as r:
        asyncio.run(fill(server.url, aa.RedisApprovalStore(server.url, ttl_s=3e9)))
        writers = {
            "string": lambda key: ["SET", key, r.get(key)],
            "hash": lambda key: ["HSET", key, *sum(r.hgetall(key).items(), ())],
            "list": lambda key: ["RPUSH", key, *r.lrange(key, 0, -1)],
            "zset": lambda key: [
                *("ZADD", key),
                *(part for pair in r.zrange(key, 0, -1, withscores=True) for part in pair[::-1]),
            ],
        }
        save(folder / "redis.json", [writers[r.type(key)](key) for key in sorted(r.keys())])


def in_dynamodb(folder):
    from aiobotocore.session import AioSession

    from agent_adapter.approval import DynamoDBApprovalStore

    async def items(endpoint):
        def client():
            return AioSession().create_client("dynamodb", "us-east-1", endpoint_url=endpoint)

        await (store := DynamoDBApprovalStore(client, table="shop", ttl_s=3e9)).create_table()
        await fill(None, store)
        async with client() as raw:
            return (await raw.scan(TableName="shop"))["Items"]

    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
    with services.dynamodb_server() as server:
        save(folder / "dynamodb.json", asyncio.run(items(server.url)))


def save(path, values):
    path.write_text("[\n" + ",\n".join(map(json.dumps, values)) + "\n]\n")


if __name__ == "__main__":
    for write in (in_sqlite, in_postgres, in_redis, in_dynamodb):
        write(Path(sys.argv[1]))
