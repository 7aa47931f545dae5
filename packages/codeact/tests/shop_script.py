"""A CodeAct agent over one folder; as a program, it takes one step in a process of its own."""

import sys
from pathlib import Path

import agent_adapter as aa
from agent_adapter.agents import SQLiteThreadStore
from agent_adapter.codeact import CodeActAgent
from agent_adapter.testing import Call, ScriptedModel

SCRIPT = """
note("before")
print("asking")
paid = refund(5)
note("after")
paid + 1
"""


def main(folder, step):
    def note(text: str) -> None:
        """Write a line."""
        with (folder / "log").open("a") as log:
            print(text, file=log)

    def refund(amount: int) -> int:
        """Give money back."""
        note(f"refund {amount}")
        return amount

    def play(request):
        last = request.messages[-1]
        return last.content if last.role == "tool" else Call("run_script", {"code": SCRIPT})

    agent = CodeActAgent(
        "clerk",
        model=ScriptedModel(play),
        tools=[note, refund],
        confirm=["refund"],
        signing_key=b"k" * 32,
        threads=SQLiteThreadStore(folder / "threads.db"),
    )
    where = {
        "executor": aa.Executor(approval=aa.DeferredApproval.sqlite(folder / "approvals.db")),
        "thread_id": "t",
    }
    result = agent.run_sync("Go", **where) if step == "run" else agent.resume_sync(True, **where)
    print(result.output or [request.tool for request in result.pending])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
