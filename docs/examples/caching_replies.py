import agent_adapter as aa
from agent_adapter.cache import PromptLayout

scripted = aa.CallableModel(lambda request: "Within 30 days.")
model = aa.Executor(cache=aa.MemoryCache()).model(scripted, cache_ttl=3600)

layout = PromptLayout(
    static="You answer questions about our shop.",
    sections={"Returns": "Goods can be returned within 30 days."},
    dynamic="When can I return shoes?",
)
request = aa.LLMRequest(messages=layout.messages())

for _ in range(2):
    reply = aa.run_sync(model.generate(request))
    print(reply.text, reply.cached)
