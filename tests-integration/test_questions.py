"""A tool's question reaches its user over each protocol, and a caller is never an approver."""

import json
from enum import Enum

import pytest
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.state import MemoryStateStore

mcp = pytest.importorskip("mcp")
ours = pytest.importorskip("agent_adapter.integrations.mcp")
ag_ui = pytest.importorskip("agent_adapter.integrations.ag_ui")


class Size(Enum):
    SMALL, LARGE = "small", "large"


class Order(BaseModel):
    size: Size
    note: str | None = None
    toppings: list[Size] = []
    extras: dict[str, int] = {}


@pytest.fixture
def cafe():
    registry = aa.Registry()
    executor = aa.Executor(registry, state=MemoryStateStore())
    executor.done = done = []
    registry.wrap(lambda: done.append("seated"), name="seat", description="Seat the guest.")
    registry.wrap(
        lambda: done.append("paid"), name="pay", description="Pay.", approvers={"count": 1}
    )

    @registry.tool(asks=True)
    async def serve(ctx: aa.ToolContext) -> str:
        """Take an order."""
        await executor.run("seat")
        order = await ctx.ask("What would you like?", Order)
        is_sure = await ctx.ask(f"A {order.size.value} one?", bool)
        done.append((order.size, order.extras, is_sure))
        return "served"

    return executor


def filling_in(forms, first):
    async def callback(_, params):
        forms.append(params.requested_schema)
        content = {"answer": True} if "answer" in forms[-1]["properties"] else first
        return mcp.types.ElicitResult(action="accept" if content else "decline", content=content)

    return callback


@pytest.mark.parametrize("mode", ["legacy", "auto", "task"])
async def test_mcp_asks_with_a_flat_form(cafe, listening, mode):
    forms = []
    callback = filling_in(forms, {"size": "large", "extras": json.dumps({"milk": 2})})
    options = (
        {"tasks": ours.TaskOptions(threshold_s=0.01, poll_interval_s=0.01)}
        if mode == "task"
        else {}
    )
    app = ours.streamable_http_app(
        cafe.registry, executor=cafe, stateless=False, json_response=False, **options
    )
    async with listening(lambda _: app) as url:
        client = (
            ours.mcp_client(url + "/mcp", tasks=True, elicitation_callback=callback)
            if options
            else mcp.Client(url + "/mcp", mode=mode, elicitation_callback=callback)
        )
        async with client as connected:
            result = await connected.call_tool("serve", {})
    assert result.content[0].text == "served"
    assert cafe.done == ["seated", (Size.LARGE, {"milk": 2}, True)]
    fields = forms[0]["properties"]
    assert [field["type"] for field in fields.values()] == ["string", "string", "array", "string"]
    assert fields["size"]["enum"] == fields["toppings"]["items"]["enum"] == ["small", "large"]


@pytest.mark.parametrize(
    ("reply", "kind"), [(None, "approval-denied"), ({"size": "huge"}, "approval-pending")]
)
async def test_an_mcp_reply_that_is_no_answer_does_not_go_on(cafe, reply, kind):
    server = ours.mcp_server(cafe.registry, executor=cafe)
    async with mcp.Client(
        server, mode="legacy", elicitation_callback=filling_in([], reply)
    ) as client:
        result = await client.call_tool("serve", {})
    assert (result.meta[ours.ERROR_KIND_META], cafe.done) == (kind, ["seated"])


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_mcp_client_is_not_asked_to_approve_what_is_kept_for_others(cafe, mode):
    server, forms = ours.mcp_server(cafe.registry, executor=cafe, client_approval=True), []
    async with mcp.Client(
        server, mode=mode, elicitation_callback=filling_in(forms, {"approve": True})
    ) as client:
        result = await client.call_tool("pay", {})
    assert (result.meta[ours.ERROR_KIND_META], forms, cafe.done) == ("approval-pending", [], [])


async def test_ag_ui_asks_with_an_interrupt(cafe):
    bridge = ag_ui.AGUIBridge(cafe)

    async def send(paused=None, payload=None):
        body = {
            "threadId": "t",
            "runId": "r",
            "messages": [{"id": "m", "role": "user", "content": "Hi"}],
        }
        if paused is not None:
            body["resume"] = [
                {
                    "interruptId": paused.outcome.interrupts[0].id,
                    "status": "resolved",
                    "payload": payload,
                }
            ]
        return [
            event
            async for event in bridge.stream(
                lambda run: run.call("serve", {}), body, principal="ann"
            )
        ][-1]

    first = await send()
    (asked,) = first.outcome.interrupts
    assert (asked.reason, asked.message, asked.response_schema["required"]) == (
        "input_required",
        "What would you like?",
        ["size"],
    )
    assert (await send(first, {"size": "huge"})).code == "tool-args-invalid"
    assert (await send(await send(first, {"size": "small"}), False)).result == "served"
    assert cafe.done == ["seated", (Size.SMALL, {}, False)]
