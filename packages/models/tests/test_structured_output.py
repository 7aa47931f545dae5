import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.models import finalise_output, make_response

USAGE = aa.Usage(input_tokens=4, output_tokens=9)


def saying(text, **fields):
    return make_response(provider="p", model="m", text=text, usage=USAGE, **fields)


@pytest.mark.parametrize(
    "text",
    [
        '{"city": "Oslo"}',
        'Here it is:\n```json\n{"city": "Oslo"}\n```',
        '{"city": "Oslo", "floor": null}',
    ],
)
def test_a_matching_reply_is_parsed_once(ask_for_place, text):
    reply = finalise_output(ask_for_place, saying(text))
    assert (reply.parsed, reply.text) == ({"city": "Oslo"}, text)
    assert finalise_output(ask_for_place, reply) is reply


@pytest.mark.parametrize(
    ("text", "finish", "hint"),
    [
        ("hunter2", "stop", "not JSON"),
        ("", "stop", "empty"),
        ('{"city": "x", "floor": NaN}', "stop", "not JSON"),
        ('{"city": "hunter2', "length", "raise max_output_tokens"),
        ('{"floor": "hunter2"}', "stop", "(?=.*city: )(?=.*floor: )"),
        pytest.param("[" * 100_000, "stop", "not JSON", id="deep"),
    ],
)
def test_any_other_reply_is_an_error_that_carries_its_usage(ask_for_place, text, finish, hint):
    with pytest.raises(errors.ModelOutputInvalid, match=hint) as caught:
        finalise_output(ask_for_place, saying(text, finish_reason=finish))
    assert caught.value.usage == USAGE
    assert "hunter2" not in str(caught.value)


def test_tool_calls_and_plain_requests_are_left_alone(ask, ask_for_place):
    calling = saying("wait", tool_calls=[aa.ToolCall(name="f")])
    assert finalise_output(ask_for_place, calling) is calling
    assert finalise_output(ask, saying("{}")).parsed is None
