from pathlib import Path

from agent_adapter.agents import Agent, Skills
from agent_adapter.testing import ScriptedModel

Path(".skills").mkdir()
Path(".skills/refunds.md").write_text("---\ndescription: Paying back\n---\nAsk for the receipt.")

model = ScriptedModel(["May I see the receipt?"])
Agent("support", model=model, skills=Skills.load(".")).run_sync("I want a refund")
print(*(message.content for message in model.requests[0].messages), sep="")
