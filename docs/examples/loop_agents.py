import agent_adapter as aa
from agent_adapter.exec import HandoffModel, LoopAgent, handoff
from agent_adapter.testing import Call, ScriptedModel

billing = LoopAgent(ScriptedModel(["Invoice 12 is paid."]), aa.Registry(), "Answer on billing.")
front = aa.Registry()
front.add(handoff(billing, name="to_billing", description="For questions on invoices."))

router = HandoffModel(ScriptedModel([Call("to_billing", {"task": "Check invoice 12"})]), front)
ask = [aa.Message(role="user", content="Did my payment arrive?")]
print(aa.run_sync(aa.run_tool_loop(router, front, ask)).final.text)
