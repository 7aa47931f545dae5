import pytest

from agent_adapter.errors import OptimiserError
from agent_adapter.optimiser import LessonsStore


@pytest.mark.parametrize(
    ("text", "says"),
    [('{"lessons": [],\n}', "trailing comma at line 2"), ('{"lessons": [{}]}', r"lessons\.0\.id")],
)
def test_a_slip_in_an_edited_file_is_named(tmp_path, text, says):
    (path := tmp_path / "lessons.json").write_text(text)
    with pytest.raises(OptimiserError, match=says):
        LessonsStore(path).load()
