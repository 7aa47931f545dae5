import agent_adapter as aa
from agent_adapter.retrieval import ToolIndex
from agent_adapter.testing import Call, ScriptedModel


@aa.tool
def track_parcel(number: str) -> str:
    """Where a shipment is."""
    return "in Oslo"


executor = aa.Executor()
pair = ToolIndex(executor.registry).tools(executor=executor)
model = ScriptedModel(
    [
        Call("search_tools", {"query": "tracking shipments"}),
        Call("call_tool", {"name": "track_parcel", "arguments": {"number": "7"}}),
        "It is in Oslo.",
    ]
)
question = [aa.Message(role="user", content="Where is parcel 7?")]
found, called = aa.run_sync(aa.run_tool_loop(model, pair, question, executor=executor)).tool_results
print(found.value[0]["name"], called.value)
