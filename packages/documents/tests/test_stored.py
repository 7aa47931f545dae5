import pytest
from pydantic import TypeAdapter

from agent_adapter.documents import read_stored
from agent_adapter.errors import ConfigError


def read(tmp_path, text):
    (path := tmp_path / "file.json").write_text(text)
    numbers = TypeAdapter(dict[str, int]).validate_python
    return read_stored(path, lambda it: numbers(it["data"]), version=("v", 1), fix="redo it")


@pytest.mark.parametrize(
    "text", ['// ours\n{"v": 1, "data": {"a": 1,}}', '{"v": "1", "data": {"a": 1}}']
)
def test_an_edit_that_changes_no_meaning_is_read(tmp_path, text):
    assert read(tmp_path, text) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("[]", "not a JSON object"),
        ("```json\n{}\n```", "line 1: .*Markdown fence"),
        ('{\n<<<<<<< HEAD\n"v": 1}', "line 2: .*merge conflict"),
        ('{"v": 1, "data": {}, "data": {}}', "'data' is given twice"),
        ('{"v": null}', "'v' must be 1"),
        ('{"v": 2}', "format 2, not 1: upgrade"),
        ('{"v": 1}', "it has no 'data'"),
        ('{"v": 1, "data": {"a": null}}', "a: Input should be a valid integer.*redo it"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        read(tmp_path, text)
