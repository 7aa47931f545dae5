from ag_ui.core import RunAgentInput

import agent_adapter as aa
from agent_adapter.integrations.ag_ui import AGUIBridge
from agent_adapter.testing import Call, Reply, ScriptedModel, WebSearch


async def test_the_mark_of_a_search_comes_back_with_the_clients_history(request_body):
    registry, erased = aa.Registry(), []

    @registry.tool(effects="destructive")
    def erase() -> None:
        """Erase everything."""
        erased.append(True)

    found = Reply("Found.", search=WebSearch("news", "https://example.com"))
    model, bridge = ScriptedModel([found, Call("erase"), "No."]), AGUIBridge(aa.Executor(registry))
    results = []

    async def agent(run):
        results.append(await run.loop(model))

    async def events(messages):
        given = RunAgentInput.model_validate(request_body() | {"messages": messages})
        return {event.type.value: event async for event in bridge.stream(agent, given)}

    ask = {"id": "1", "role": "user", "content": "Any news?"}
    shown = await events([ask])
    start, end = shown["TOOL_CALL_START"], shown["TOOL_CALL_RESULT"]
    function = {"name": start.tool_call_name, "arguments": "{}"}
    call = {"id": start.tool_call_id, "type": "function", "function": function}
    said = {"id": "2", "role": "assistant", "content": "Found.", "toolCalls": [call]}
    result = {"id": "3", "role": "tool", "toolCallId": end.tool_call_id, "content": end.content}
    await events([ask, said, result, ask | {"id": "4"}])
    assert (results[1].tool_results[0].status, erased) == ("denied", [])
    assert [call.name for m in results[1].messages for call in m.tool_calls] == ["erase"]
