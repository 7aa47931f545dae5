import os
import signal
from pathlib import Path

import agent_adapter as aa
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()


def note(line):
    with Path("effects.txt").open("a") as effects:
        print(line, file=effects)


@registry.tool(effects="write")
def refund(order_id: str) -> str:
    """Refund an order."""
    note(f"refunded {order_id}")
    return "refunded"


@registry.tool(effects="write")
def send_mail(to: str) -> str:
    """Tell the customer about the refund."""
    note(f"mailed {to}")
    if os.environ.get("CRASH"):
        os.kill(os.getpid(), signal.SIGKILL)
    return "sent"


def next_step(request):
    """The stand-in model chooses by how many tool results it has been sent."""
    steps = [
        Call("refund", {"order_id": "B2"}),
        Call("send_mail", {"to": "ray@example.com"}),
        "Order B2 is refunded, and Ray knows.",
    ]
    return steps[sum(message.role == "tool" for message in request.messages)]


model = ScriptedModel(next_step)
executor = aa.Executor(registry, state="state.db")
KEY = b"sixteen-bytes-or-more"  # in production, this comes from your secret store
