import json
import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from importlib.resources import files

import pytest

import agent_adapter as aa
from agent_adapter.cost import PriceTable
from agent_adapter.errors import ConfigError
from agent_adapter.models import ModelCaps

MILLION_IN = aa.Usage(input_tokens=1_000_000)


def table(**models):
    return aa.Prices.load({"version": "test", "models": models})


def test_cached_tokens_are_billed_at_the_cache_rate():
    usage = aa.Usage(input_tokens=500, cached_input_tokens=500, output_tokens=100)
    assert aa.Prices.default().cost("gpt-5.4", usage) == pytest.approx(0.002875)


def test_cache_writes_are_billed_by_their_lifetime():
    usage = aa.Usage(cache_write_input_tokens=3000, cache_write_by_ttl={"1h": 1000, "5m": 500})
    cost = aa.Prices.default().cost("claude-sonnet-4-5", usage)
    assert cost == pytest.approx((1000 * 6 + 2000 * 3.75) / 1e6)


def test_a_tier_starts_above_its_threshold_and_counts_cached_tokens():
    prices = aa.Prices.default()
    assert prices.resolve("gpt-5.4", input_tokens=272_000).input == 2.5
    usage = aa.Usage(input_tokens=1, cached_input_tokens=272_000)
    assert prices.cost("gpt-5.4", usage) == pytest.approx((5 + 272_000 * 0.5) / 1e6)


@pytest.mark.parametrize(
    ("name", "provider", "model", "seller"),
    [
        ("GPT-5.4", "", "gpt-5.4", "openai"),
        ("gpt-5.4-2026-03-05", "openai", "gpt-5.4", "openai"),
        ("gpt-5.4-20260305", "callable", "gpt-5.4", "openai"),
        ("openai:gpt-5.4", "", "gpt-5.4", "openai"),
        ("azure/gpt-5.4", "litellm", "gpt-5.4", "azure"),
        ("claude-sonnet-4-5-20250929", "openai", "claude-sonnet-4-5", "anthropic"),
        ("models/gemini-2.5-pro", "gemini", "gemini-2.5-pro", "google"),
        ("openrouter/openai/gpt-5.4", "", "openai/gpt-5.4", "openrouter"),
    ],
)
def test_snapshots_and_prefixes_find_their_model(name, provider, model, seller):
    price = aa.Prices.default().resolve(name, provider=provider)
    assert (price.model, price.provider) == (model, seller)


@pytest.mark.parametrize(
    ("name", "provider"),
    [("house", ""), ("", ""), ("gpt-5.4", "groq"), ("whisper-1", ""), ("ollama/gpt-5.4", "")],
)
def test_an_unknown_price_is_none(name, provider):
    assert aa.Prices.default().cost(name, MILLION_IN, provider=provider) is None


def test_own_models_merge_over_the_default_without_changing_it():
    own = {"house": {"provider": "local", "free": True}, "rented-*": {"per_second": 0.002}}
    prices = aa.Prices.default().merged({"version": "ours", "models": own})
    assert isinstance(prices, PriceTable)
    assert prices.cost("house", MILLION_IN) == 0
    assert prices.cost("rented-h100", MILLION_IN, seconds=30) == pytest.approx(0.06)
    assert prices.resolve("house").version == "ours"
    assert prices.resolve("gpt-5.4").version.startswith("genai-prices-")
    assert aa.Prices.default().resolve("house") is None
    assert aa.Prices.empty().resolve("gpt-5.4") is None


def test_an_override_covers_snapshots_and_keeps_the_known_window():
    prices = aa.Prices.default().merged(table(**{"gpt-5.4": {"input": 1, "output": 2}}))
    assert prices.cost("openai/gpt-5.4-2026-03-05", MILLION_IN) == 1
    assert prices.caps("gpt-5.4").context_window == 1_050_000


def test_the_most_specific_row_wins():
    rows = {"*": 1, "m-*": 2, "m-big-*": 3, "m-big-1": 4, "cloud/m-big-1": 5}
    prices = table(**{name: {"input": rate} for name, rate in rows.items()})
    assert [prices.resolve(n).input for n in ("x", "m-1", "m-big-2", "m-big-1")] == [1, 2, 3, 4]
    assert prices.resolve("m-big-1", provider="cloud").input == 5


def test_prices_change_by_utc_date_and_hour():
    changes = [{"since": "2027-01-01", "input": 2}, {"hours": ["23:00", "01:00"], "input": 3}]
    prices = table(m={"input": 1, "changes": changes})
    moments = [
        datetime(2026, 12, 31, 12),
        datetime(2027, 1, 1, 1, tzinfo=UTC).timestamp(),
        datetime(2027, 1, 1, 9, tzinfo=timezone(timedelta(hours=12))),
        date(2026, 6, 1),
    ]
    assert [prices.resolve("m", at=at).input for at in moments] == [1, 2, 1, 3]


def test_units_and_reasoning_have_their_own_rates():
    prices = table(a={"per_unit": 0.04}, b={"input": 2}, c={"output": 1, "reasoning": 5})
    assert prices.cost("a", aa.Usage(units=3)) == pytest.approx(0.12)
    assert prices.cost("b", aa.Usage(units=0.5)) == 1
    assert prices.cost("b", aa.Usage(units=0.5, input_tokens=500_000)) == 1
    assert prices.cost("c", aa.Usage(output_tokens=10, reasoning_tokens=4)) == pytest.approx(26e-6)


def test_caps_give_the_window_and_can_be_set_without_a_price():
    default = aa.Prices.default()
    assert default.caps("gpt-5.4").prompt_window() == 1_050_000
    assert default.caps("claude-sonnet-4-5").cache_control
    assert default.caps("house") == ModelCaps()
    assert default.caps("house").prompt_window() is None
    prices = default.merged({"models": {"gpt-5.4": {"caps": {"max_output_tokens": 50_000}}}})
    assert prices.caps("gpt-5.4").prompt_window() == 1_000_000
    assert prices.resolve("gpt-5.4").input == 2.5
    assert ModelCaps(context_window=8, max_output_tokens=8).prompt_window() == 8


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"models": {"m": {"inptu": 1}}}, r"models\['m'\]\['inptu'\].*did you mean 'input'"),
        ({"models": {"m": {"input": -1}}}, r"\['input'\].*greater than or equal to 0"),
        ({"models": {"m": {"input": float("nan")}}}, r"\['input'\]"),
        ({"models": {"m": {"input": True}}}, r"\['input'\].*number"),
        ({"models": {"m": {"provider": "x"}}}, r"models\['m'\]: give a price"),
        ({"models": {"m": {"input": None, "output": 6}}}, '"input" is null'),
        ({"models": {"m": 3}}, "must be an object"),
        ({"models": {"m": {"free": True, "input": 1}}}, 'remove "free"'),
        ({"models": {"m": {"input": 1, "changes": [{"input": 2}]}}}, 'add "since"'),
        ({"tools": {"t": {"input": 1}}}, "the keys are provider, per_call, per_second"),
        ({"house": {"input": 1}}, 'goes under "models"'),
        ({"format": 2}, "upgrade"),
        ([], "must be an object"),
    ],
)
def test_a_bad_table_names_the_key_and_the_fix(data, said):
    with pytest.raises(ConfigError, match=said):
        aa.Prices.load(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_in_any_json_encoding(tmp_path, encoding):
    path = tmp_path / "prices.json"
    path.write_text(json.dumps({"format": 1, "models": {"m": {"input": 7}}}), encoding)
    assert aa.Prices.load(path).cost("m", MILLION_IN) == 7


def test_an_unreadable_file_is_named(tmp_path):
    path = tmp_path / "prices.json"
    with pytest.raises(ConfigError, match=r"cannot read.*prices\.json"):
        aa.Prices.load(path)
    path.write_text("{\n  oops")
    with pytest.raises(ConfigError, match=r"prices\.json, line 2: this is not JSON"):
        aa.Prices.load(str(path))


def test_a_table_can_be_sent_to_a_worker_process():
    prices = pickle.loads(pickle.dumps(table(m={"input": 7})))
    assert prices.cost("m", MILLION_IN) == 7


def test_the_bundled_data_ships_with_its_licence():
    notice = files("agent_adapter.ledger").joinpath("NOTICE").read_text()
    assert "genai-prices" in notice
    assert "Permission is hereby granted" in notice
