"""What reading a reply has in common on every API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeVar

from agent_adapter import LLMRequest, LLMResponse, Usage
from agent_adapter.errors import (
    ModelBadRequest,
    ModelContentFiltered,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
)
from agent_adapter.models import StreamEvent, finalise_output
from agent_adapter.schema import safe_name

from ._assembler import StreamAssembler
from ._http_errors import masked, model_error
from ._unicode import well_formed_reply

E = TypeVar("E", bound=ModelError)
_MAX_QUOTE = 500
# By name, since the SDKs bring httpx, httpx2 or aiohttp.
_CONNECTION_ERRORS = {"APIConnectionError", "TransportError", "ClientError", "OSError"}


class ReplyReader(ABC):
    """Reads one reply, whole or chunk by chunk.

    Args:
        request: What the model was asked, if that is known.
        provider: The provider's name, such as "openai".
        model: The model's name.
    """

    def __init__(self, request: LLMRequest | None, provider: str, model: str) -> None:
        self.request = request or LLMRequest(messages=())
        self.provider = provider
        self.model = model
        self.secrets: list[str] = []
        self.assembler = StreamAssembler(self.request)

    @abstractmethod
    def read(self, reply: Any) -> LLMResponse:
        """The reply that was not streamed.

        Args:
            reply: What the SDK returned.
        """

    @abstractmethod
    def feed(self, chunk: Any) -> list[StreamEvent]:
        """The events for one chunk of a stream.

        Args:
            chunk: One piece of the provider's stream.
        """

    @abstractmethod
    def finish(self) -> LLMResponse:
        """The streamed reply, once the stream has ended."""

    def as_json(self, value: Any) -> dict[str, Any]:
        """An SDK object or a mapping as a dict.

        Args:
            value: A part of the provider's reply.
        """
        if type(value).__module__.startswith(("openai.", "anthropic.")):
            value = value.to_dict(warnings=False)
        elif hasattr(value, "model_dump"):
            value = value.model_dump()
        if not isinstance(value, Mapping):
            raise self.unreadable(f"it is {type(value).__name__}, not a JSON object")
        return dict(value)

    def tool_name(self, name: str) -> str:
        """The name of the request's tool that was sent as `name`.

        Args:
            name: The name that the model called.
        """
        return next((t.name for t in self.request.tools if safe_name(t.name) == name), name)

    def checked(self, response: LLMResponse, refusal: str = "") -> LLMResponse:
        """`response`, unless it was withheld or does not match the output schema.

        Args:
            response: The model's reply.
            refusal: The provider's reason for withholding it, if it did.
        """
        response = well_formed_reply(response)
        # Text that a filter cut short is still of use; calls that it interrupted must not run.
        filtered = response.finish_reason == "content_filter"
        if refusal or (filtered and (response.tool_calls or not response.text)):
            why = f"withheld its reply: {refusal[:_MAX_QUOTE] or 'content filter'}"
            raise self.error(ModelContentFiltered, why, response.usage)
        return finalise_output(self.request, response)

    def error(self, kind: type[E], what: str, usage: Usage | None = None) -> E:
        """An error of this call; `what` follows the model's name.

        Args:
            kind: The class of the error.
            what: What the model did, as in "sent no reply".
            usage: The tokens that the provider bills.
        """
        message = f"model {self.model!r} {masked(what, self.secrets)}"
        return kind(message, provider=self.provider, model=self.model, usage=usage)

    def failure(
        self,
        error: Any,
        *,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        usage: Usage | None = None,
    ) -> ModelError:
        """The error for a provider's error object.

        Args:
            error: The error in the provider's answer.
            status: The answer's HTTP status.
            headers: The answer's headers.
            usage: The tokens that the provider bills.
        """
        if isinstance(error, list) and error and isinstance(error[0], Mapping):
            error = error[0].get("error", error[0])  # from Gemini's Chat Completions
        fields = error if isinstance(error, Mapping) else {"message": error}
        code = fields.get("code")
        if status is None and isinstance(code, int):  # gateways put the upstream status here
            status = code
        return model_error(
            status,
            str(fields.get("message") or fields.get("detail") or ""),
            provider=self.provider,
            model=self.model,
            code=code if isinstance(code, str) else str(fields.get("type") or ""),
            headers=headers,
            secrets=self.secrets,
            usage=usage,
        )

    def broke_off(self) -> ModelError:
        """The error for a stream that ended early."""
        return self.error(ModelUnavailable, "ended its stream before its reply was complete")

    def unreadable(self, why: str) -> ModelError:
        """The error for a reply that is not in the API's format.

        Args:
            why: What is wrong with it.
        """
        return self.error(ModelError, f"sent a reply that cannot be read: {why}; check base_url")

    def explain(self, error: Exception) -> ModelError:
        """The error for an exception that holds no answer of the provider.

        Args:
            error: What the SDK raised.
        """
        name, kinds = type(error).__name__, {kind.__name__ for kind in type(error).__mro__}
        if any("Timeout" in kind for kind in kinds):
            return self.error(ModelTimeout, "did not answer in time")
        if kinds & _CONNECTION_ERRORS:
            cause = type(error.__cause__ or error).__name__
            return self.error(ModelUnavailable, f"has no connection to its server ({cause})")
        if isinstance(error, TypeError) and "keyword argument" in str(error):
            hint = 'put what only your server knows under "extra_body"'
            return self.error(ModelBadRequest, f"was not called: {error}; {hint}")
        if isinstance(error, UnicodeEncodeError) or "serializ" in str(error):
            return self.error(
                ModelBadRequest,
                f"was not called ({name}): check that the key is ASCII, the text valid Unicode, "
                "and `extra` and `defaults` plain JSON",
            )
        return self.unreadable(f"it is not in the API's format ({name})")
