import re

import pytest

import agent_adapter as aa
from agent_adapter.embeddings import CallableEmbedder
from agent_adapter.policy import load_policy
from agent_adapter.retrieval import LargeResultHook, ToolIndex
from agent_adapter.testing import Call, ScriptedModel

ASK = [aa.Message(role="user", content="hello")]


@pytest.fixture
def registry():
    registry = aa.Registry()
    registry.paid = []

    @registry.tool(confirm=True)
    def refund_order(amount: int) -> str:
        """Pay a customer back."""
        registry.paid.append(amount)
        return "refunded"

    registry.wrap(lambda: "sunny", name="getWeather", description="The forecast for a city.")
    registry.wrap(lambda: "gone", name="delete_order", description="Delete an order for good.")
    return registry


async def names(index, query, **options):
    return [spec.name for spec in await index.search(query, **options)]


async def test_tools_are_found_by_name_description_and_parameters(registry):
    index = ToolIndex(registry)
    assert await names(index, "Refunding my orders") == ["refund_order", "delete_order"]
    assert await names(index, "weather") == await names(index, "forecasts") == ["getWeather"]
    assert await names(index, "amount") == ["refund_order"] and await names(index, "rain") == []
    registry.wrap(lambda: 0, name="order", description="Does it rain?")
    assert await names(index, "rain") == await names(index, "order", k=1) == ["order"]


async def test_an_embedder_finds_by_meaning_and_embeds_each_tool_once(registry):
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1, 0] if re.search("rain|forecast", text) else [0, 1] for text in texts]

    index = ToolIndex(registry, CallableEmbedder(embed))
    assert await names(index, "rain", k=1) == ["getWeather"]
    registry.remove("delete_order")
    assert await names(index, "refund", k=1) == ["refund_order"] and len(seen) == 5


async def test_the_pair_keeps_the_policy_and_the_approval_of_the_inner_tool(registry):
    policy = load_policy({"default": "deny", "rules": [{"tools": "refund_*", "allow": True}]})
    port = aa.DeferredApproval(aa.MemoryApprovalStore())
    executor = policy.apply(aa.Executor(registry, approval=port))
    pair = ToolIndex(registry).tools(executor=executor)
    model = ScriptedModel(
        [
            Call("search_tools", {"query": "delete an order"}),
            Call("call_tool", {"name": "delete_order"}),
            Call("call_tool", {"name": "refund_order", "arguments": {"amount": "x"}}),
            Call("call_tool", {"name": "refund_order", "arguments": {"amount": 5}}),
            "Done.",
        ]
    )
    parked = await aa.run_tool_loop(model, pair, ASK, executor=executor)
    found, denied, invalid, _ = parked.tool_results
    assert [tool["name"] for tool in found.value] == ["refund_order"]
    assert (denied.status, invalid.error.kind) == ("denied", "tool-args-invalid")
    (request,) = parked.pending
    assert request.tool == "refund_order" and (await executor.resume(request.approval_id, True)).ok
    done = await aa.run_tool_loop(
        model, pair, parked.messages, executor=executor, run_id=parked.run_id
    )
    assert (done.messages[-2].content, registry.paid) == ("refunded", [5])
    assert len({repr(request.tools) for request in model.requests}) == 1


def paging(size):
    def dump(label: str) -> str:
        """Dump."""
        return label + "é" * size + "Needle."

    hook = LargeResultHook()
    return aa.Executor(
        aa.Registry([aa.build_spec(dump, parallel_safe=True), hook.tool]), hooks=[hook]
    )


@pytest.mark.parametrize("size", [60_000, 15_000])
async def test_ten_large_results_do_not_overflow_a_turn(size):
    executor = paging(size)
    calls = [Call("dump", {"label": str(number)}) for number in range(10)]
    model = ScriptedModel([calls, calls[0], "Done."])
    result = await aa.run_tool_loop(model, executor.registry, ASK, executor=executor)
    assert sum(len(message.content) for message in model.requests[1].messages) < 65_000
    assert (len(result.tool_results[-1].text) > size) == (size < 20_000)


async def test_a_stored_result_is_paged_and_searched_in_its_own_run_only():
    executor = paging(25_000)
    ctx = executor.context("r", user_id="ann")
    handle = re.search(r'"(result_\w+)"', await executor.run("dump", {"label": "a"}, ctx))[1]
    whole, offset = "", 0
    while offset is not None:
        page = await executor.run("read_result", {"handle": handle, "offset": offset}, ctx)
        whole, offset = whole + page["text"], page["next_offset"]
    assert whole == "a" + "é" * 25_000 + "Needle."
    found = await executor.run("read_result", {"handle": handle, "find": "needle."}, ctx)
    assert [match["offset"] for match in found["matches"]] == [25_001]
    for other in (executor.context("r2", user_id="ann"), executor.context("r", user_id="bo")):
        with pytest.raises(aa.ToolError, match="no result with that handle"):
            await executor.run("read_result", {"handle": handle}, other)
