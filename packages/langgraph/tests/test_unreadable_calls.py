import pytest
from langchain_core.messages import AIMessage, AIMessageChunk

import agent_adapter as aa
from agent_adapter.integrations.langgraph import tool_node

CALL = {"name": "pay", "id": "c1"}
MESSAGES = {
    "cut off": AIMessageChunk(
        "",
        tool_call_chunks=[{**CALL, "args": '{"amount": 10', "index": 0}],
        response_metadata={"finish_reason": "length"},
    ),
    "no arguments": AIMessage("", invalid_tool_calls=[{**CALL, "args": None, "error": "bad"}]),
    "blank arguments": AIMessage("", invalid_tool_calls=[{**CALL, "args": " ", "error": "bad"}]),
}


@pytest.mark.parametrize("case", MESSAGES)
def test_a_call_that_was_not_read_whole_does_not_run(case):
    registry, paid = aa.Registry(), []

    @registry.tool
    def pay(amount: int = 5) -> None:
        """Pay."""
        paid.append(amount)

    (answer,) = tool_node(registry, executor=aa.Executor(registry)).invoke([MESSAGES[case]])
    assert (paid, answer.status) == ([], "error")
    assert "send the call again" in answer.content
