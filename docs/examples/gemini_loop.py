import agent_adapter as aa
from agent_adapter.models import GeminiModel
from agent_adapter.testing import Call, ScriptedServer

registry = aa.Registry()


@registry.tool
def track(parcel: str) -> str:
    """Where a parcel is."""
    return f"{parcel} is in Bergen"


# A scripted server stands in for Gemini. For the real one, leave client_kwargs out.
with ScriptedServer([Call("track", {"parcel": "P7"}), "It has reached Bergen."]) as server:
    client_kwargs = {"http_options": {"base_url": server.url}, "api_key": "unused"}
    model = GeminiModel("gemini-3.5-flash", client_kwargs=client_kwargs)
    question = [aa.Message(role="user", content="Where is P7?")]
    result = aa.run_sync(aa.run_tool_loop(model, registry, question))

print(result.final.text)
