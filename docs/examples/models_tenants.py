import agent_adapter as aa
from agent_adapter.models import Credentials, OpenAIModel
from agent_adapter.runtime import use_context
from agent_adapter.testing import ScriptedServer

request = aa.LLMRequest(messages=(aa.Message(role="user", content="Hello"),))
keys = {"acme": "key-of-acme", "globex": "key-of-globex"}

with ScriptedServer(lambda seen: f"Billed to {seen.api_key}") as server:

    def credentials(ctx: aa.ToolContext) -> Credentials:
        return Credentials(keys.get(ctx.state["tenant"]), server.openai_url)

    model = OpenAIModel("gpt-5.4", credentials=credentials)
    for tenant in keys:
        with use_context(aa.ToolContext(state={"tenant": tenant})):
            print(aa.run_sync(model.generate(request)).text)
