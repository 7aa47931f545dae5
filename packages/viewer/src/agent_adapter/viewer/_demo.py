"""`agent-adapter demo`: a shop's support agent and its returns flow, on a scripted model."""

from __future__ import annotations

import asyncio
import tempfile
import threading
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.cli import say
from agent_adapter.exec import recover_tool_loop
from agent_adapter.exec.checkpoints import MemoryCheckpointStore
from agent_adapter.flow import Call, Map, Route, Worker
from agent_adapter.runs import record
from agent_adapter.runtime import new_id

from ._chat import ChatHost
from ._command import browser_option, port_option
from ._serve import desk_of, run
from ._server import make_server

_PRICES = {"version": "demo", "models": {"scripted": {"input": 1.0, "output": 4.0}}}


class Return(BaseModel):
    items: list[str]
    prices: list[float] = []
    label: str = ""


def _shop() -> aa.Registry:
    registry, carrier_is_down = aa.Registry(), [True]

    @registry.tool(effects="read", parallel_safe=True)
    async def get_order_status(order_id: str) -> str:
        """Get the status of an order."""
        await asyncio.sleep(0.04)
        return "delivered, but reported as damaged" if order_id == "B2" else "shipped on Monday"

    @registry.tool(effects="write", confirm=True)
    def refund_order(order_id: str, amount: float) -> str:
        """Refund an amount of dollars for an order."""
        say(f"Refunded ${amount:.2f} for order {order_id}.")
        return f"Refunded ${amount:.2f} for order {order_id}."

    @registry.tool(effects="read", cache_ttl=3600, cache_scope="global")
    async def price_of(item: str) -> float:
        """The price of an item."""
        await asyncio.sleep(0.02 * len(item))
        return 4.5 * len(item)

    @registry.tool(effects="read", retries=2)
    async def return_label(ctx: aa.ToolContext) -> str:
        """Get a shipping label."""
        await asyncio.sleep(0.05)
        if carrier_is_down and carrier_is_down.pop():
            raise CarrierBusy("the carrier is busy")
        ctx.progress(1, 1, "printed")
        return "LABEL-2041"

    return registry


class CarrierBusy(aa.ToolError):
    retryable = True


async def _scripted(request: aa.LLMRequest) -> dict[str, Any]:
    await asyncio.sleep(0.08)
    last, usage = (
        request.messages[-1],
        {"input_tokens": 180 * len(request.messages), "output_tokens": 24},
    )
    if last.role == "tool":
        told = "I could not do that." if last.error_kind else last.content
        return {
            "text": f"The order was {told}." if last.name == "get_order_status" else told,
            "usage": usage,
        }
    call: dict[str, Any] = {"name": "get_order_status", "arguments": {"order_id": "A1"}}
    if "refund" in last.content.lower():
        call = {"name": "refund_order", "arguments": {"order_id": "B2", "amount": 20}}
    return {"tool_calls": [call], "usage": usage}


def _returns() -> aa.Flow[Return]:
    def check(state: Return) -> str:
        return "label" if sum(state.prices) > 10 else "keep"

    prices = Map("items", tool="price_of", args_fn=lambda item: {"item": item}, into="prices")
    flow = aa.Flow("return", state=Return).node("price", prices)
    flow.node("label", Call("return_label", lambda state: {}, into="label"))
    flow.node("keep", lambda state: None).node("notify", lambda state: None)
    flow.route("price", Route(check, ["label", "keep"])).edge("label", "notify")
    return flow.edge("keep", "notify").end("notify")


async def _play(executor: aa.Executor, model: aa.CallableModel) -> Worker:
    """Make the runs, and give the worker that finishes the refund once it is decided."""
    kept: dict[str, Any] = {
        "checkpoints": MemoryCheckpointStore(),
        "checkpoint_key": new_id().encode(),
    }
    runner = aa.FlowRunner(executor, **kept)
    options: dict[str, Any] = {**kept, "executor": executor, "stage": "support"}
    for items in (["lamp", "shade", "cable"], ["lamp", "bulb"]):
        await runner.run(_returns(), {"items": items}, ctx=executor.context(user_id="customer-3"))
    for text in ("What is the status of order A1?", "Refund 20 dollars for order B2."):
        said, ctx = [aa.Message(role="user", content=text)], executor.context(user_id="customer-7")
        await aa.run_tool_loop(model, executor.registry, said, ctx=ctx, **options)

    def go_on(ctx: aa.ToolContext) -> Any:
        tools = executor.registry
        return recover_tool_loop(model, tools, ctx.run_id, ctx=ctx, only_if_free=True, **options)

    return Worker(runner, loops={"support": go_on})


@click.command()
@port_option
@browser_option
def demo(port: int, browser: bool) -> None:
    """Run an agent and a flow, and open the viewer with a refund that waits for you."""
    executor = aa.Executor(
        _shop(),
        approval=aa.DeferredApproval(aa.MemoryApprovalStore()),
        ledger=aa.Ledger(prices=aa.Prices.load(_PRICES)),
        cache=aa.MemoryCache(),
    )
    model = aa.CallableModel(_scripted, model="scripted")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        record(
            executor,
            folder=scratch,
            source="demo",
            capture_content=True,
            capture_confirm_content=True,
        ),
    ):
        say("The model is scripted, its prices are made up, and nothing is kept afterwards.")
        worker = aa.run_sync(_play(executor, model))
        folder = Path(scratch)
        chat = ChatHost(model=model, executor=executor, chat_dir=folder / "chats")
        desk = desk_of(executor, "you")
        server = make_server(
            folder, port=port, approvals=desk, chat=chat, evals=folder, cases_dir=folder / "chats"
        )
        working = worker.run_forever(interval_s=0.2)
        threading.Thread(target=asyncio.run, args=[working], daemon=True).start()
        run(server, "approvals", browser)
