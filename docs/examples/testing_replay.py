import agent_adapter as aa
from agent_adapter.testing import Call, Replay, ScriptedModel

registry = aa.Registry()


@registry.tool
def send_mail(to: str) -> str:
    """Send a mail."""
    print("really sending to", to)
    return "sent"


def real_model():
    return ScriptedModel([Call("send_mail", {"to": "Ada"}), "I wrote to Ada."])


def check_the_agent(replay):  # in a test, `replay` is a fixture
    ask = [aa.Message(role="user", content="Write to Ada.")]
    loop = aa.run_tool_loop(replay.model(real_model), replay.tools(registry), ask)
    print(aa.run_sync(loop).final.text)


for record in (True, False):
    with Replay("mail.json", record=record) as replay:
        check_the_agent(replay)
