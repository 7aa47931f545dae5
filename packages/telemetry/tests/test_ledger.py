import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import ValidationError

import agent_adapter as aa
from agent_adapter.cost import CallbackSink, LedgerPort, MemorySink
from agent_adapter.errors import ConfigError

PRICES = aa.Prices.load(
    {
        "version": "v1",
        "models": {"m": {"input": 1.0, "cached_input": 0.1, "output": 4.0, "per_call": 0.5}},
        "tools": {"search_*": {"per_call": 0.01, "per_second": 0.1}},
    }
)


def entry(call_id="c", **fields):
    return aa.LedgerEntry(**{"run_id": "r", "kind": "llm", "model": "m", **fields}, call_id=call_id)


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"input_tokens": 10**6, "output_tokens": 10**6}, 5.5),
        ({"input_tokens": 10**6, "cost_usd": 9.0}, 9.0),
        ({"input_tokens": 10**6, "cache_hit": True}, 0.0),
        ({"ok": False, "model": "unknown"}, 0.0),
        ({"ok": False, "input_tokens": 10**6}, 1.5),
        ({"kind": "api"}, 0.5),
        ({"kind": "tool"}, 0.0),
        ({"kind": "tool", "model": "search_web", "attempts": 3, "latency_ms": 2000}, 0.23),
        ({"kind": "tool", "model": "search_web", "attempts": 0, "latency_ms": 2000}, 0.0),
    ],
)
def test_an_entry_is_priced_as_it_is_recorded(fields, cost):
    ledger = aa.Ledger(prices=PRICES)
    priced = ledger.record(entry(**fields))
    assert priced.cost_usd == pytest.approx(cost)
    assert ledger.entries() == [priced]
    assert priced == aa.LedgerEntry.model_validate_json(priced.model_dump_json())


def test_an_entry_is_priced_as_of_its_start_and_names_the_table():
    row = {"per_call": 1, "changes": [{"since": "2020-01-01", "per_call": 2}]}
    ledger = aa.Ledger(prices=aa.Prices.load({"version": "v2", "models": {"m": row}}))
    old, new = ledger.record(entry(started_at=1e9)), ledger.record(entry())
    assert (old.cost_usd, new.cost_usd, new.price_version) == (1, 2, "v2")


def test_an_unknown_model_costs_unknown_and_warns_once(caplog):
    ledger = aa.Ledger()
    assert [ledger.record(entry(n, model="house")).cost_usd for n in "ab"] == [None, None]
    assert caplog.text.count("no price for model 'house'") == 1
    assert ledger.summary().unknown_cost_entries == 2


def test_recording_an_identity_again_replaces_the_entry():
    sink = MemorySink()
    ledger = aa.Ledger(sinks=[sink])
    ledger.record(entry(cost_usd=1))
    ledger.record(entry("other", entry_id="c", cost_usd=2))
    ledger.record(entry(entry_id="second", cost_usd=4))
    assert (ledger.total_usd("r"), len(ledger.entries()), len(sink.entries)) == (6, 2, 3)
    assert [found.cost_usd for found in ledger.entries("r", call_id="c")] == [4]


def test_callers_stay_apart_under_one_run_id():
    ledger = aa.Ledger()
    assert isinstance(ledger, LedgerPort)
    for owner, cost in {"user:a": 1, "user:b": 2, "": 4}.items():
        ledger.record(entry(owner=owner, cost_usd=cost))
    assert [ledger.total_usd("r", owner=o) for o in ("user:a", "", "x", None)] == [1, 4, 0, 7]
    assert [found.cost_usd for found in ledger.entries(owner="user:b")] == [2]
    assert ledger.summary("r", owner="user:b").total_usd == 2


def test_the_run_written_longest_ago_is_forgotten():
    ledger = aa.Ledger(max_runs=2)
    for number, run_id in enumerate("abac"):
        ledger.record(entry(str(number), run_id=run_id, cost_usd=1))
    assert [ledger.total_usd(run_id) for run_id in "abc"] == [2, 0, 1]


@pytest.mark.parametrize("cap", [{"max_entries_per_run": 3}, {"max_entries": 6}])
def test_dropped_entries_stay_in_totals_and_summaries(cap):
    small, whole = aa.Ledger(**cap), aa.Ledger()
    for n in range(40):
        fields = {"run_id": f"r{n % 2}", "stage": f"s{n % 3}", "input_tokens": n, "ok": n % 5 > 0}
        made = entry(str(n), cost_usd=n / 4, started_at=n + 1, ended_at=n + 3, **fields)
        small.record(made)
        whole.record(made)
    assert len(small.entries()) == 6
    assert small.total_usd("r1") == whole.total_usd("r1")
    assert (small.summary(), small.summary("r0")) == (whole.summary(), whole.summary("r0"))


@pytest.mark.parametrize("runs", [1, 7, 10**9])
def test_memory_stops_growing(runs):
    ledger = aa.Ledger(max_runs=20, max_entries_per_run=50, max_entries=100)

    def memory_after(numbers):
        for n in numbers:
            ledger.record(entry(str(n), run_id=str(n % runs), cost_usd=1))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert -memory_after(range(1000)) + memory_after(range(1000, 5000)) < 30_000
    finally:
        tracemalloc.stop()


def test_a_summary_shows_cache_rates_and_parallelism():
    ledger = aa.Ledger(prices=PRICES)
    timed = {"started_at": 100.0, "ended_at": 101.0, "latency_ms": 1000}
    ledger.record(entry("a", stage="plan", input_tokens=250, cached_input_tokens=750, **timed))
    ledger.record(entry("b", stage="plan", input_tokens=999, cache_hit=True))
    for call_id in "cde":
        ledger.record(entry(call_id, kind="tool", ok=call_id != "c", **timed))
    ledger.record(entry("f", kind="tool", cache_hit=True))
    summary = ledger.summary("r")
    assert (summary.prompt_cache_hit_rate, summary.response_cache_hit_rate) == (0.75, 0.5)
    assert (summary.tool_cache_hit_rate, summary.wall_ms, summary.parallelism) == (0.25, 1000, 4)
    assert (summary.by_stage["plan"].calls, summary.by_kind["tool"].errors) == (2, 1)
    assert ledger.summary("absent").by_kind == {}


def test_threads_lose_no_entry():
    ledger = aa.Ledger(max_entries_per_run=10)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ledger.record(entry(str(n), cost_usd=0.25)), range(2000)))
    assert (ledger.total_usd("r"), ledger.summary().by_kind["llm"].calls) == (500, 2000)


def test_a_broken_sink_or_table_loses_nothing_and_leaks_nothing(caplog):
    def fail(*args, **kwargs):
        raise OSError("hunter2")

    class Broken:
        resolve = resolve_tool = fail

    kept = MemorySink()
    ledger = aa.Ledger(prices=Broken(), sinks=[CallbackSink(fail), kept])
    assert ledger.record(entry()).cost_usd is None
    assert kept.entries == ledger.entries() == [entry()]
    assert caplog.text.count("OSError") == 2
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize("cost", [-1, float("nan"), float("inf")])
def test_a_cost_that_would_corrupt_totals_is_refused(cost):
    with pytest.raises(ValidationError, match="cost_usd"):
        entry(cost_usd=cost)


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"prices": {}}, "Prices.load"), ({"sinks": [print]}, "CallbackSink"), ({"max_runs": 0}, "1")],
)
def test_a_bad_setting_says_how_to_fix_it(settings, said):
    with pytest.raises(ConfigError, match=said):
        aa.Ledger(**settings)


def test_tool_entries_never_load_the_default_prices():
    code = (
        "import sys, agent_adapter as aa;"
        "aa.Ledger().record(aa.LedgerEntry(run_id='r', call_id='c', kind='tool'));"
        "assert 'agent_adapter.ledger._catalogue' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
