import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agent_adapter as aa
from agent_adapter.models import PartialOutput, StreamAssembler

A, B = ("a", "f", {"n": 1}), ("b", "f", {"n": 2})
ONE, TWO = '{"n":1}', '{"n":2}'
STREAMS = {
    "one index for all": ([(0, "a", "f", ONE), (0, "b", "f", TWO)], [A, B]),
    "no index": (
        [(None, "a", "f", '{"n"'), (None, "", "", ":1}"), (None, "b", "f", TWO)],
        [A, B],
    ),
    "interleaved by index": (
        [(3, "a", "f", '{"n"'), (7, "b", "f", '{"n"'), (3, "", "", ":1}"), (7, "", "", ":2}")],
        [A, B],
    ),
    "interleaved by id": (
        [(0, "a", "f", '{"n"'), (0, "b", "f", TWO), (0, "a", "", ":1}")],
        [A, B],
    ),
    "id and name in every piece": ([(0, "a", "f", '{"n"'), (0, "a", "f", ":1}")], [A]),
    "late id": ([(0, "", "f", '{"n"'), (0, "a", "", ":1}")], [A]),
    "one id for all": ([(0, "a", "f", ONE), (1, "a", "f", TWO)], [A, ("a", "f", {"n": 2})]),
    "neither id nor index": (
        [(None, "", "f", ONE), (None, "", "f", TWO)],
        [("", "f", {"n": 1}), ("", "f", {"n": 2})],
    ),
    "sent again whole": ([(0, "a", "f", '{"n"'), (0, "", "", ":1}"), (0, "a", "f", ONE)], [A]),
    "name in pieces": ([(0, "a", "get_", ""), (0, "", "it", "{}")], [("a", "get_it", {})]),
}


def assemble(pieces):
    assembler = StreamAssembler(aa.LLMRequest(messages=()))
    events = []
    for index, call_id, name, arguments in pieces:
        events += assembler.add_call(index=index, id=call_id, name=name, arguments=arguments)
    calls = assembler.response(provider="p", model="m").tool_calls
    return events, [(call.id, call.name, call.arguments) for call in calls]


@pytest.mark.parametrize("case", STREAMS)
def test_parallel_calls_stay_apart_however_they_are_numbered(case):
    pieces, expected = STREAMS[case]
    events, calls = assemble(pieces)
    assert calls == expected
    assert {event.index for event in events} == set(range(len(expected)))


@given(st.lists(st.dictionaries(st.text("ab{}"), st.text('x{}"')), max_size=4), st.integers(1, 9))
def test_any_cutting_of_the_arguments_gives_the_same_calls(all_arguments, size):
    pieces = [
        (0, f"c{number}", "f", text[start : start + size])
        for number, text in enumerate(map(json.dumps, all_arguments))
        for start in range(0, len(text), size)
    ]
    assert [arguments for _, _, arguments in assemble(pieces)[1]] == all_arguments


def partial_values(request, pieces):
    assembler = StreamAssembler(request)
    events = [event for piece in pieces for event in assembler.add_text(piece)]
    return [event.value for event in events if isinstance(event, PartialOutput)]


def test_partial_output_grows_and_ignores_a_code_fence(ask, ask_for_place):
    pieces = ["```json\n", '{"ci', 'ty": "O', 'slo"', " ", "}\n```"]
    assert partial_values(ask_for_place, pieces) == [{}, {"city": "O"}, {"city": "Oslo"}]
    assert partial_values(ask, pieces) == []


def test_the_work_for_partial_output_is_linear_in_the_text(ask_for_place):
    length = 200_000
    values = partial_values(ask_for_place, ['{"city": "', *["abcd"] * (length // 4)])
    assert sum(len(value["city"]) for value in values) < 130 * length
    assert len(values[-1]["city"]) > 0.99 * length


@pytest.mark.parametrize("finish_reason", ["length", "error", "content_filter", "other"])
def test_a_call_that_a_reply_broke_off_does_not_get_its_defaults(finish_reason):
    assembler = StreamAssembler(aa.LLMRequest(messages=()))
    assembler.add_call(index=0, id="a", name="purge")
    (call,) = assembler.response(provider="p", model="m", finish_reason=finish_reason).tool_calls
    assert "cut off" in call.malformed
