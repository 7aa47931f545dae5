import agent_adapter as aa
from agent_adapter.models import CascadeModel, RetryingModel, ThrottledModel
from agent_adapter.testing import Failure, ScriptedModel

small = ScriptedModel(["I am not sure."], model="small")
large = ScriptedModel([Failure(429, retry_after=0.01), "Oslo."], model="large")
model = CascadeModel(
    [small, RetryingModel(ThrottledModel(large, max_concurrency=4), base_delay=0.01)],
    check=lambda request, reply: "not sure" not in reply.text,
)

ledger = aa.Ledger()
executor = aa.Executor(aa.Registry(), ledger=ledger)
request = aa.LLMRequest(messages=(aa.Message(role="user", content="Norway's capital?"),))
print(aa.run_sync(executor.model(model).generate(request)).text)
print(sorted(entry.model for entry in ledger.entries()))
