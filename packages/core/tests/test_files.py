import pytest

from agent_adapter.errors import ConfigError, ToolError
from agent_adapter.files import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "a").write_bytes(f"name: Zoë{line_end}city: 東京{line_end}".encode(encoding))
    assert read_text(tmp_path / "a") == "name: Zoë\ncity: 東京\n"


def test_another_encoding_is_refused_with_its_line(tmp_path):
    (tmp_path / "a").write_bytes("a\nZoë\n".encode("cp1252"))
    with pytest.raises(ConfigError, match=r"line 2: .* save the file as UTF-8"):
        read_text(tmp_path / "a")


def test_a_missing_or_oversized_file_is_the_callers_own_error(tmp_path):
    with pytest.raises(ToolError, match=r"cannot read .*absent"):
        read_text(tmp_path / "absent", error=ToolError)
    (tmp_path / "a").write_text("12345")
    with pytest.raises(ConfigError, match="limit of 4 bytes"):
        read_text(tmp_path / "a", max_bytes=4)
