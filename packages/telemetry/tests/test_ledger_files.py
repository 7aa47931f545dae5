import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

import agent_adapter as aa
from agent_adapter.cost import JsonlSink, read_jsonl
from agent_adapter.errors import ConfigError

FORMAT_1 = (
    '{"v":1,"run_id":"r","call_id":"c","entry_id":"","kind":"llm","stage":"plan",'
    '"provider":"p","model":"m","input_tokens":3,"cached_input_tokens":0,'
    '"cache_write_input_tokens":2,"cache_write_by_ttl":{"1h":2},"output_tokens":4,'
    '"reasoning_tokens":0,"units":0.0,"cost_usd":0.5,"latency_ms":0.0,"started_at":0.0,'
    '"ended_at":0.0,"ok":true,"error_kind":"","cache_hit":false,"attempts":1,"thread_id":"",'
    '"price_version":"","metadata":{"k":"\\u00e5"},"owner":"user:ann"}\n'
)


def entry(call_id, **fields):
    return aa.LedgerEntry(run_id="r", call_id=call_id, kind="api", **fields)


def test_format_1_is_read_and_written_unchanged(tmp_path):
    (tmp_path / "old").write_text(FORMAT_1)
    (found,) = read_jsonl(tmp_path / "old")
    assert (found.cost_usd, found.owner, found.metadata) == (0.5, "user:ann", {"k": "å"})
    JsonlSink(tmp_path / "logs/new").write(found)
    assert (tmp_path / "logs/new").read_text() == FORMAT_1
    assert stat.S_IMODE((tmp_path / "logs/new").stat().st_mode) == 0o600


def test_the_last_line_of_an_identity_wins(tmp_path):
    sink = JsonlSink(tmp_path / "ledger")
    written = [entry("a", cost_usd=1), entry("a", cost_usd=2), entry("a", owner="user:b")]
    for made in written:
        sink.write(made)
    assert read_jsonl(sink.path) == written[1:]


@pytest.mark.parametrize("kept", [1, 4, 60])
@pytest.mark.parametrize("before", ["", FORMAT_1])
def test_a_torn_line_spoils_neither_reading_nor_appending(tmp_path, caplog, before, kept):
    path = tmp_path / "ledger"
    path.write_text(before + FORMAT_1[:kept])
    earlier = read_jsonl(path)
    assert len(earlier) == before.count("\n")
    JsonlSink(path).write(entry("later"))
    assert read_jsonl(path) == [*earlier, entry("later")]
    assert "cut short" in caplog.text


@pytest.mark.parametrize("use", [read_jsonl, JsonlSink])
@pytest.mark.parametrize(
    ("text", "said"),
    [('{"v":2}\n', "upgrade"), ("a,b\n", "line 1 is not a ledger"), ('{"v":1}\n', "run_id")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(tmp_path, use, text, said):
    (tmp_path / "ledger").write_text(text)
    with pytest.raises(ConfigError, match=said):
        use(tmp_path / "ledger")
    assert (tmp_path / "ledger").read_text() == text


def test_writers_that_share_a_file_do_not_mix_their_lines(tmp_path):
    sinks = [JsonlSink(tmp_path / "ledger") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: sinks[n % 4].write(entry(str(n), stage="x" * 9000)), range(100)))
    assert len(read_jsonl(tmp_path / "ledger")) == 100
