import agent_adapter as aa
from agent_adapter.models import LiteLLMModel
from agent_adapter.testing import Call, ScriptedServer

registry = aa.Registry()


@registry.tool
def track(parcel: str) -> str:
    """Where a parcel is."""
    return f"{parcel} is in Bergen"


# A scripted server stands in for Mistral. For the real one, leave client_kwargs out.
with ScriptedServer([Call("track", {"parcel": "P7"}), "It has reached Bergen."]) as server:
    client_kwargs = {"api_base": server.openai_url, "api_key": "unused"}
    model = LiteLLMModel("mistral/mistral-large-latest", client_kwargs=client_kwargs)
    question = [aa.Message(role="user", content="Where is P7?")]
    result = aa.run_sync(aa.run_tool_loop(model, registry, question))

print(result.final.text)
