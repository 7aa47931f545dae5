import asyncio

import agent_adapter as aa
from agent_adapter.context import CompressionPolicy, RemoveOldMessages, Summarize
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()


@registry.tool
def read_page(number: int) -> str:
    """Read one page of the report."""
    return f"Page {number}. " + "Sales rose. " * 100


model = ScriptedModel([*(Call("read_page", {"number": n}) for n in range(20)), "Sales rose."])
cheap_model = ScriptedModel(lambda request: "Every page so far says that sales rose.")

policy = CompressionPolicy(
    model_max_tokens=5_000,
    steps=[Summarize(cheap_model, keep_recent_messages=4)],
    if_still_too_long=CompressionPolicy(shrink_to_percent=30, steps=[RemoveOldMessages()]),
)
ask = [aa.Message(role="user", content="What does the report say?")]
result = asyncio.run(aa.run_tool_loop(model, registry, ask, max_steps=30, compression=policy))
print(f"{len(result.messages)} messages kept, {len(model.requests[-1].messages)} last sent")
print(f"steps: {result.steps}, summaries: {len(cheap_model.requests)}")
