import json
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter import Usage, errors, models
from agent_adapter.models import normalise_usage

CACHED = Usage(
    input_tokens=10,
    cached_input_tokens=900,
    cache_write_input_tokens=90,
    output_tokens=305,
    reasoning_tokens=300,
)
THOUGHT = CACHED.model_copy(update={"cache_write_input_tokens": 0})
CHAT = {
    "prompt_tokens": 1000,
    "prompt_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 90},
    "completion_tokens": 305,
    "completion_tokens_details": {"reasoning_tokens": 300},
    "total_tokens": 1305,
}
RESPONSES = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 900, "cache_write_tokens": 90},
    "output_tokens": 305,
    "output_tokens_details": {"reasoning_tokens": 300},
}
ANTHROPIC = {
    "input_tokens": 10,
    "cache_read_input_tokens": 900,
    "cache_creation_input_tokens": 90,
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 90},
    "output_tokens": 305,
    "output_tokens_details": {"thinking_tokens": 300},
}
GEMINI = {
    "promptTokenCount": 910,
    "cachedContentTokenCount": 900,
    "candidatesTokenCount": 5,
    "thoughtsTokenCount": 300,
}
GEMINI_SNAKE = {
    "prompt_token_count": 906,
    "tool_use_prompt_token_count": 4,
    "cached_content_token_count": 900,
    "candidates_token_count": 5,
    "thoughts_token_count": 300,
}


@pytest.mark.parametrize(
    ("read", "provider", "field", "raw", "expected"),
    [
        (models.usage_openai_chat, "openai", "usage", CHAT, CACHED),
        (models.usage_openai_chat, "xai", "usage", {**CHAT, "completion_tokens": 5}, CACHED),
        (models.usage_openai_responses, "openai", "usage", RESPONSES, CACHED),
        (
            models.usage_anthropic,
            "anthropic",
            "usage",
            ANTHROPIC,
            CACHED.model_copy(update={"cache_write_by_ttl": {"1h": 90}}),
        ),
        (models.usage_gemini, "gemini", "usageMetadata", GEMINI, THOUGHT),
        (models.usage_gemini, "gemini", "usage_metadata", GEMINI_SNAKE, THOUGHT),
        (
            models.usage_voyage,
            "voyage",
            "usage",
            {"total_tokens": 500_000},
            Usage(input_tokens=500_000, units=0.5),
        ),
    ],
)
def test_each_token_is_counted_once(read, provider, field, raw, expected):
    reply = json.loads(json.dumps({field: raw}), object_hook=lambda d: SimpleNamespace(**d))
    assert read(raw) == read({field: raw}) == read(reply) == expected
    assert models.normalise_usage(provider, reply) == expected
    assert read(None) == read({field: None}) == Usage()


def test_impossible_counts_never_go_negative():
    raw = {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 9}}
    assert models.usage_openai_chat({**raw, "completion_tokens": -1}) == Usage(
        cached_input_tokens=5
    )


def test_an_unknown_format_is_an_error_and_not_a_free_call():
    with pytest.raises(errors.ConfigError, match="no known token fields"):
        models.normalise_usage("attic", {"tokensIn": 5})
    with pytest.raises(errors.ConfigError, match="'chat' or 'responses'"):
        models.normalise_usage("openai", CHAT, api="completions")


def claude_cost(**usage):
    counts = normalise_usage("anthropic", {"input_tokens": 1000, **usage})
    ledger = aa.Ledger()
    names = {"run_id": "r", "call_id": "c", "kind": "llm", "model": "claude-sonnet-4-6"}
    ledger.record(aa.LedgerEntry(**names, **dict(counts)))
    (entry,) = ledger.entries()
    assert entry.cost_usd == aa.Prices.default().cost(entry.model, counts)
    return entry.cost_usd


def test_compaction_searches_and_the_region_are_priced():
    plain = claude_cost(service_tier="standard", inference_geo="global")
    steps = [{"type": kind, "input_tokens": 1000} for kind in ("compaction", "message")]
    assert claude_cost(iterations=steps) == pytest.approx(2 * plain)
    found = claude_cost(inference_geo="us", server_tool_use={"web_search_requests": 5})
    assert found == pytest.approx(1.1 * plain + 0.05)


@pytest.mark.parametrize(
    "usage",
    [
        {"speed": "fast"},
        {"service_tier": "priority"},
        {"iterations": [{"type": "advisor_message"}]},
    ],
)
def test_a_surcharge_without_a_rate_makes_the_cost_unknown(usage):
    assert claude_cost(**usage) is None


def test_other_providers_surcharges_are_counted_and_add_up():
    searches = [{"type": "web_search_call"}] * 2
    reply = {"usage": {"input_tokens": 1}, "output": searches, "service_tier": "priority"}
    grounded = {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a"]}}]}
    total = normalise_usage("openai", reply) + normalise_usage("gemini", grounded)
    assert total.surcharges == {
        "web_search_call": 2,
        "service_tier:priority": 1,
        "google_search": 1,
    }


def test_compatible_servers_cached_and_thinking_tokens_are_read():
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 40}
    usage = normalise_usage("other", {**counts, "num_cached_tokens": 4})
    assert (usage.cached_input_tokens, usage.output_tokens, usage.reasoning_tokens) == (4, 30, 25)
