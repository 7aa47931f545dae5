import pytest

from agent_adapter import Message, ToolCall
from agent_adapter.context import CompressionPolicy


@pytest.fixture
def chat():
    """A system message, then turns of a question, a call, its result and an answer."""

    def build(turns, result_words=40):
        messages = [Message(role="system", content="Be brief.")]
        for n in range(turns):
            call = ToolCall(name="find", arguments={"order": n}, id=f"c{n}")
            found = f"result-{n} " + "word " * result_words
            messages += [
                Message(role="user", content=f"question-{n} " + "word " * 20),
                Message(role="assistant", tool_calls=(call,)),
                Message(role="tool", content=found, tool_call_id=call.id, name="find"),
                Message(role="assistant", content=f"answer-{n} " + "word " * 20),
            ]
        return messages

    return build


@pytest.fixture
def policy():
    """A policy that shrinks whatever is over `to` tokens, and hides no failure."""

    def build(*steps, to=1, **options):
        options.setdefault("on_step_error", "raise")
        return CompressionPolicy(
            start_when_tokens_over=to, shrink_to_tokens=to, steps=steps, **options
        )

    return build
