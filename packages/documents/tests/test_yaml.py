import pytest

from agent_adapter.documents import Unreadable, parse_yaml, yaml_lines

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_only_unquoted_values_are_left_to_the_caller():
    text = "on: on\nb: 'on'\nc: !!str on\nd: !!int '7'\ne: |\n  on\n"
    assert parse_yaml(text, lambda scalar: [scalar]) == {
        "on": ["on"],
        "b": "on",
        "c": "on",
        "d": ["7"],
        "e": "on\n",
    }


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("", None),
        ("---\n# nothing\n", None),
        ("---\na: b\n---\n", {"a": "b"}),
        (
            "a: &a {x: p, y: q}\nb: {<<: *a, y: r}",
            {"a": {"x": "p", "y": "q"}, "b": {"x": "p", "y": "r"}},
        ),
        ("a: |\n  \tindented\n", {"a": "\tindented\n"}),
        ("a:\tb\t\n", {"a": "b"}),
    ],
)
def test_valid_documents_load(text, data):
    assert parse_yaml(text, str) == data


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("a: b\na: c", 2, "given twice"),
        ("a:\n\t- b", 2, "spaces, not tabs"),
        ("a: b\nc: *_delete", 2, "glob"),
        ("a: b\nc: *.txt", 2, "glob"),
        ("a: !!python/name:len", 1, "tag"),
        ("a: b\nc: \x07", 2, "control character"),
        ("a: &a [*a]", 1, "holds itself"),
        ("a: b\n---\nc: d", 3, "single document"),
        pytest.param("[" * 100_000, 1, "deeper than the limit", id="deep"),
        pytest.param(BOMB, 19, "aliases written out", id="bomb"),
    ],
)
def test_a_refusal_has_the_line_and_the_cause(text, line, says):
    with pytest.raises(Unreadable, match=says) as caught:
        parse_yaml(text, str)
    assert caught.value.line == line


def test_a_place_has_its_own_line_or_that_of_what_is_around_it():
    line_of = yaml_lines("a:\n  - x\n  - b: 1\n    c: 2\n")
    places = [("a",), ("a", 1), ("a", 1, "c"), ("a", 1, "z"), ("a", 9), ("z",)]
    assert [line_of(place) for place in places] == [1, 3, 4, 3, 1, None]
