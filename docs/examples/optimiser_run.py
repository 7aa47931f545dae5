import json

import agent_adapter as aa
from agent_adapter.optimiser import CallableHost, EvalCase, NullModel, OptimiserConfig, optimise
from agent_adapter.testing import ScriptedModel


def run_case(tree, case, model):  # your agent, with the texts of `tree`
    return "21 C" if "Celsius" in tree.get("prompt/system") else "70 F"


host = CallableHost(
    run_case,
    surface={"prompt/system": "Give the temperature."},
    cases=[EvalCase(id="oslo", input="How warm is Oslo?", expected="21 C")],
)
edit = {"path": "prompt/system", "content": "Give it in Celsius.", "reason": "local units"}
proposer = ScriptedModel([json.dumps({"edits": [edit]}), '{"edits": []}'])

result = aa.run_sync(optimise(host, OptimiserConfig(), proposer=proposer, model=NullModel()))
print(result.patch)
