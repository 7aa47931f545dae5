import tempfile
from pathlib import Path

import agent_adapter as aa
from agent_adapter.coding import CodingAgent
from agent_adapter.testing import Call, ScriptedModel

model = ScriptedModel(
    [
        Call("grep", {"pattern": "def add"}),
        Call("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        "add subtracted; it adds now.",
    ]
)

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "calc.py").write_text("def add(a, b): return a - b")
    agent = CodingAgent("coder", model=model, folder=folder)
    executor = aa.Executor(approval=aa.AutoApprove())  # or ConsoleApproval(), to be asked
    print(agent.run_sync("Fix add.", executor=executor).output)
    print(Path(folder, "calc.py").read_text())
