import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()


@registry.tool
def stock(sku: str) -> int:
    """How many of an article are left."""
    return 4


model = ScriptedModel([Call("stock", {"sku": "A1"}), "Four are left."])
question = [aa.Message(role="user", content="Any A1 left?")]
result = aa.run_sync(aa.run_tool_loop(model, registry, question))

assert model.requests[1].messages[-1].content == "4"
model.assert_finished()
print(result.final.text)
