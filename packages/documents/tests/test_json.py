import pytest

from agent_adapter.documents import Unreadable, json_lines, parse_json


def test_comments_and_last_commas_go_but_not_inside_text():
    text = '// top\n{"a": "//b,]", /* c */\n\t"d": [1,],}'
    assert parse_json(text) == {"a": "//b,]", "d": [1]}
    assert json_lines(text)(("d", 0)) == 3
    assert parse_json(" \n// nothing\n") is None


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('{"a": 1,\n "a": 2}', 2, "given twice"),
        ("```json\n{}\n```", 1, "Markdown fence"),
        ('{\n"a":\xa01}', 2, "no-break spaces"),
        pytest.param("[" * 100_000, None, "too deeply", id="deep"),
    ],
)
def test_a_refusal_has_the_line_and_the_cause(text, line, says):
    with pytest.raises(Unreadable, match=says) as caught:
        parse_json(text)
    assert caught.value.line == line
