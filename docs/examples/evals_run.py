import agent_adapter as aa
from agent_adapter.evals import EvalCase, ToolLoopTarget, graders, run_eval_sync
from agent_adapter.testing import Call, ScriptedModel

registry = aa.Registry()


@registry.tool
def order_status(order_id: str) -> str:
    """Say where an order is."""
    return "shipped"


model = ScriptedModel([Call("order_status", {"order_id": "A1"}), "It has shipped.", "No idea."])
cases = [
    EvalCase(id="known", input="Where is A1?", expected="shipped"),
    EvalCase(id="vague", input="And my other one?", expected="which order"),
]
checks = [graders.contains(), graders.tools_called("order_status")]

report = run_eval_sync(ToolLoopTarget(model, registry), cases, checks, concurrency=1)
print(report.mean_score, [(case.case_id, case.passed) for case in report.cases])
