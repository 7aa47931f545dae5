import agent_adapter as aa
from agent_adapter.testing import Failure, ScriptedModel
from agent_adapter.tracing import EventLog

busy = ScriptedModel([Failure(429)], model="large")
spare = ScriptedModel(["Your parcel left today."], model="small")
log = EventLog()
model = aa.FallbackModel([busy, spare], sink=log)

request = aa.LLMRequest(messages=(aa.Message(role="user", content="Where is my parcel?"),))
reply = aa.run_sync(model.generate(request))
print(f"{reply.model}: {reply.text}")
print(log.events[0].data)
