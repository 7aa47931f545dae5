"""Where an option takes one item in place of a list, the check of types lets it through."""

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.errors import ModelOutputInvalid
from agent_adapter.evals import EvalCase, assert_eval, graders
from agent_adapter.models import CascadeModel, FallbackModel, RetryingModel
from agent_adapter.testing import Call, ScriptedModel


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: RetryingModel(model, retry_on=ModelOutputInvalid, base_delay=0),
        lambda model: FallbackModel([model, model], fall_on=ModelOutputInvalid),
        lambda model: CascadeModel([model, model], escalate_on=ModelOutputInvalid),
    ],
)
def test_a_wrapper_takes_one_error_class(wrap):
    model = wrap(ScriptedModel([ModelOutputInvalid("not JSON"), "fine"]))
    request = aa.LLMRequest(messages=[aa.Message(role="user", content="hi")])
    assert aa.run_sync(model.generate(request)).text == "fine"


def test_an_agent_takes_one_tool():
    rung = []

    def ring() -> None:
        """Ring the bell."""
        rung.append(True)

    Agent("porter", model=ScriptedModel([Call("ring"), "done"]), tools=ring).run_sync("ring")
    assert rung == [True]


def test_an_eval_takes_one_grader():
    case = EvalCase(id="shout", input="a", expected="B")
    with pytest.raises(AssertionError, match="shout"):
        assert_eval(lambda text: "A", case, graders.exact())
