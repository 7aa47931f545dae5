import openai

import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedServer

registry = aa.Registry()


@registry.tool
def track(parcel: str) -> str:
    """Where a parcel is."""
    return f"{parcel} is in Bergen"


executor = aa.Executor(registry)
with ScriptedServer([Call("track", {"parcel": "P7"})]) as server:
    client = openai.OpenAI(base_url=server.openai_url, api_key="unused")
    with client:
        response = client.responses.create(
            model="gpt-5.4",
            input="Where is P7?",
            tools=aa.attach("openai", registry, api="responses"),
        )

for item in response.output:
    call = aa.ToolCall.from_json(item.name, item.arguments, id=item.call_id)
    print(aa.run_sync(executor.run_call(call)).text)
