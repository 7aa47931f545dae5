"""Errors of model calls, the same for every provider."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._base import AdapterError

if TYPE_CHECKING:
    from agent_adapter._messages import Usage


class ModelError(AdapterError):
    """A model call failed.

    Args:
        message: What went wrong, and how to mend it.
        provider: The provider's name, such as "openai".
        model: The model's name.
        status: The HTTP status of the provider's answer.
        retry_after: How many seconds the provider asked to wait.
        usage: The tokens that the provider bills all the same.
    """

    kind = "model-error"
    _details = ("provider", "model", "status", "retry_after")

    def __init__(
        self,
        message: str = "",
        *,
        provider: str = "",
        model: str = "",
        status: int | None = None,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.provider = provider
        self.model = model
        self.status = status
        self.retry_after = retry_after
        self.usage = usage


class ModelRateLimited(ModelError):
    """The provider rate-limited the call; `retry_after` holds its hint in seconds."""

    kind = "model-rate-limited"
    retryable = True


class ModelUnavailable(ModelError):
    """The provider is down, overloaded or unreachable."""

    kind = "model-unavailable"
    retryable = True


class ModelTimeout(ModelError):
    """The provider did not answer in time."""

    kind = "model-timeout"
    retryable = True


class ModelAuthError(ModelError):
    """The credentials are missing or were rejected."""

    kind = "model-auth-failed"


class ModelBadRequest(ModelError):
    """The provider rejected the request as invalid."""

    kind = "model-bad-request"


class ModelContextOverflow(ModelBadRequest):
    """The request has more tokens than the model's context window."""

    kind = "model-context-overflow"


class ModelContentFiltered(ModelError):
    """The provider withheld the output for safety reasons."""

    kind = "model-content-filtered"


class ModelOutputInvalid(ModelError):
    """The model's output does not match the requested schema."""

    kind = "model-output-invalid"
