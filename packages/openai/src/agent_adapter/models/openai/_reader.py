"""What reading a reply has in common on both APIs."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from agent_adapter import LLMRequest, LLMResponse, Usage
from agent_adapter.errors import ModelContentFiltered, ModelError, ModelUnavailable
from agent_adapter.models import StreamAssembler, StreamEvent, finalise_output, model_error

from ._definitions import Json, wire_name

_MAX_REFUSAL = 500


class Reader(ABC):
    """Reads one reply, whole or chunk by chunk."""

    def __init__(
        self, request: LLMRequest | None, provider: str, model: str, secrets: Sequence[str] = ()
    ) -> None:
        self.request = request or LLMRequest(messages=())
        self.provider = provider
        self.model = model
        self.secrets = secrets
        self.assembler = StreamAssembler(self.request)

    @abstractmethod
    def read(self, reply: Any) -> LLMResponse:
        """The reply that was not streamed."""

    @abstractmethod
    def feed(self, chunk: Any) -> list[StreamEvent]:
        """The events for one chunk of a stream."""

    @abstractmethod
    def finish(self) -> LLMResponse:
        """The streamed reply, once the stream has ended."""

    def as_json(self, value: Any) -> Json:
        """An SDK object or a mapping as a dict."""
        if hasattr(value, "to_dict") and type(value).__module__.startswith("openai."):
            value = value.to_dict(warnings=False)
        elif hasattr(value, "model_dump"):
            value = value.model_dump()
        if not isinstance(value, Mapping):
            raise self.unreadable(f"it is {type(value).__name__}, not a JSON object")
        return dict(value)

    def tool_name(self, name: str) -> str:
        """The name of the request's tool that was sent as `name`."""
        return next((t.name for t in self.request.tools if wire_name(t.name) == name), name)

    def checked(self, response: LLMResponse, refusal: str) -> LLMResponse:
        """`response`, unless it was withheld or does not match the output schema."""
        # Text that a filter cut short is still of use; calls that it interrupted must not run.
        filtered = response.finish_reason == "content_filter"
        if refusal or (filtered and (response.tool_calls or not response.text)):
            raise ModelContentFiltered(
                f"model {self.model!r} withheld its reply: "
                f"{refusal[:_MAX_REFUSAL] or 'content filter'}",
                provider=self.provider,
                model=self.model,
                usage=response.usage,
            )
        return finalise_output(self.request, response)

    def failure(
        self,
        error: Any,
        *,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        usage: Usage | None = None,
    ) -> ModelError:
        """The error for a provider's error object."""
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
        message = f"the stream of model {self.model!r} ended before its reply was complete"
        return ModelUnavailable(message, provider=self.provider, model=self.model)

    def unreadable(self, why: str) -> ModelError:
        """The error for a reply that is not in the API's format."""
        return ModelError(
            f"cannot read the reply of model {self.model!r}: {why}; check base_url and api",
            provider=self.provider,
            model=self.model,
        )


def as_text(arguments: Any) -> str:
    """A call's argument text; some compatible servers send an object in its place."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return json.dumps(arguments)
