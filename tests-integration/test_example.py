import re
import sys

from agent_adapter.testing import Call, Failure, ScriptedServer


def test_the_example_parks_approves_elsewhere_and_pays_once(root, run):
    printed = run(sys.executable, "-W", "error", root / "examples/order_support.py")
    assert len(set(re.findall(r"Process (\d+)", printed))) == 2
    story = [
        "scripted",
        "was shipped",
        "paid: 0",
        "It ran",
        "refused",
        "paid: 1",
        r"Cost: \$0\.0+[1-9]",
    ]
    assert re.search(".*".join(story), printed, re.S)


def test_the_example_takes_a_server_and_a_model(root, run):
    status = Call("get_order_status", {"order_id": "A1"})
    refund = Call("refund_order", {"order_id": "B2", "amount": 20})
    with ScriptedServer([status, "Shipped.", refund, "Paid.", Failure(401)]) as server:
        command = [sys.executable, root / "examples/order_support.py", "--model", "house"]
        printed = run(*command, "--base-url", server.openai_url)
        refused = run(*command, "--base-url", server.openai_url, expect=1)
    assert "Refunds paid: 1. Model calls: 4. Cost: unknown" in printed
    assert ("error: " in refused, "Traceback" in refused) == (True, False)
