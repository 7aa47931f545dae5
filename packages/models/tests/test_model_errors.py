import time
from email.utils import formatdate

import pytest

from agent_adapter import errors
from agent_adapter.models import load_model, model_error


def error_for(status, message="no", **options):
    return model_error(status, message, provider="p", model="m", **options)


@pytest.mark.parametrize(
    ("status", "message", "code", "kind"),
    [
        (404, "no such model", "", "model-bad-request"),
        (400, "prompt is too long: 9 tokens > 8 maximum", "", "model-context-overflow"),
        (400, "The input token count (9) exceeds the maximum", "", "model-context-overflow"),
        (400, "request exceeds the available context size", "", "model-context-overflow"),
        (400, "", "content_filter", "model-content-filtered"),
        (400, "API key not valid.", "INVALID_ARGUMENT", "model-auth-failed"),
        (403, "", "", "model-auth-failed"),
        (429, "over the context limit per minute", "", "model-rate-limited"),
        (504, "", "", "model-timeout"),
        (529, "", "", "model-unavailable"),
        (None, "", "overloaded_error", "model-unavailable"),
        (None, "", "rate_limit_exceeded", "model-rate-limited"),
        (None, "", "novel", "model-error"),
    ],
)
def test_a_failure_gets_its_kind(status, message, code, kind):
    assert error_for(status, message, code=code).kind == kind


def test_an_empty_account_is_not_worth_a_retry():
    assert error_for(429).retryable
    assert not error_for(429, code="insufficient_quota").retryable


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "3"}, 3),
        ({"retry-after": "3", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Mon, 01 Jan 2001 00:00:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "inf"}, None),
        ({}, None),
    ],
)
def test_retry_after_is_read_in_every_form(headers, seconds):
    assert error_for(429, headers=headers).retry_after == seconds


def test_a_date_to_retry_at_becomes_seconds():
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert 3000 < error_for(429, headers=headers).retry_after <= 3600


def test_keys_are_masked():
    message = "bad hunter22, sk-proj-ab***yz or Bearer abcdefghijklmnop at /v1?key=zzz"
    text = str(error_for(401, message, secrets=["hunter22", "a"]))
    assert text.endswith("bad ***, *** or Bearer *** at /v1?key=***")


@pytest.mark.parametrize(
    ("name", "hint"),
    [("gpt-5.4", "provider:model"), ("openai:", "provider:model"), ("opnai:x", "'openai'")],
)
def test_a_bad_model_name_says_what_is_expected(name, hint):
    with pytest.raises(errors.ConfigError, match=hint):
        load_model(name)
