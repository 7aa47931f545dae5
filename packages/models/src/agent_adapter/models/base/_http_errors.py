"""A provider's failure as the error of its kind."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from agent_adapter import Usage
from agent_adapter.authoring import retry_after_of
from agent_adapter.errors import (
    ModelAuthError,
    ModelBadRequest,
    ModelContentFiltered,
    ModelContextOverflow,
    ModelError,
    ModelOutputInvalid,
    ModelRateLimited,
    ModelTimeout,
    ModelUnavailable,
)

from ._unicode import well_formed

_MAX_MESSAGE = 1000
# Placeholders such as "x" or "none" are no secret, and masking them would garble the message.
_MIN_SECRET = 6
_KEY = r"\b(?:sk-|gsk_|xai-|AIza)[\w*.-]{6,}|(?<=[Bb]earer )[\w.~+/=*-]{12,}|(?<=key=)[\w*.-]+"
_OVERFLOW = (
    r"context[ _](length|window|size|limit)|(prompt|input) is too long"
    r"|input token count.{0,40}exceeds|maximum prompt length"
)
_FILTERED = r"content[_ ](filter|policy|management policy)|policy_violation|bio_policy"
_BAD_KEY = r"api[ _]key[ _](not valid|invalid|expired)|credit balance is too low"
_BY_STATUS: dict[int, type[ModelError]] = {
    401: ModelAuthError,
    402: ModelAuthError,
    403: ModelAuthError,
    408: ModelTimeout,
    409: ModelUnavailable,
    413: ModelContextOverflow,
    429: ModelRateLimited,
    498: ModelUnavailable,  # Groq's flex tier is full
    504: ModelTimeout,
}
# An error inside a stream comes after the status 200, with only a code.
_BY_CODE: dict[str, type[ModelError]] = {
    "rate_limit|resource_exhausted|insufficient_quota|too_many_requests": ModelRateLimited,
    "timeout|deadline_exceeded": ModelTimeout,
    "server_error|overloaded|over_capacity|unavailable|api_error|internal": ModelUnavailable,
    "authentication|permission|invalid_api_key|billing": ModelAuthError,
    "invalid|not_found|image": ModelBadRequest,
}


def model_error(
    status: int | None,
    message: str,
    *,
    provider: str,
    model: str,
    code: str = "",
    headers: Mapping[str, str] | None = None,
    secrets: Iterable[str] = (),
    usage: Usage | None = None,
) -> ModelError:
    """The error to raise for a provider's failure; API keys are masked in its text.

    Args:
        status: The HTTP status, or None for an error inside a stream.
        message: The provider's own words.
        provider: The provider's name.
        model: The model's name.
        code: The provider's error code or type.
        headers: The reply's headers, for `Retry-After`.
        secrets: Credentials to mask, beside anything that looks like a key.
        usage: What the provider bills for the failed call.
    """
    message = " ".join(masked(message, secrets).split())[:_MAX_MESSAGE]
    outcome = "failed" if status is None else f"failed with HTTP {status}"
    error = _kind(status, code.lower(), message.lower())(
        f"model {model!r} {outcome}: {message or 'no reason given'}",
        provider=provider,
        model=model,
        status=status,
        retry_after=retry_after_of(headers) if isinstance(headers, Mapping) else None,
        usage=usage,
    )
    if code == "insufficient_quota":  # another model can answer, but waiting will not help
        error.retryable = False
    return error


def masked(text: str, secrets: Iterable[str]) -> str:
    """`text` without `secrets`, or anything else that looks like an API key."""
    for secret in secrets:
        if len(secret) >= _MIN_SECRET:
            text = text.replace(secret, "***")
    return re.sub(_KEY, "***", well_formed(text))


def _kind(status: int | None, code: str, message: str) -> type[ModelError]:
    if status in (None, 400, 422):
        words = f"{code} {message}"
        if code in ("tool_use_failed", "json_validate_failed"):  # Groq checks the model's output
            return ModelOutputInvalid
        if re.search(_OVERFLOW, words):
            return ModelContextOverflow
        if re.search(_FILTERED, words):
            return ModelContentFiltered
        if re.search(_BAD_KEY, words):  # Gemini answers a bad key with 400
            return ModelAuthError
    if status is None or status < 400:
        return next((k for codes, k in _BY_CODE.items() if re.search(codes, code)), ModelError)
    return _BY_STATUS.get(status, ModelUnavailable if status >= 500 else ModelBadRequest)
