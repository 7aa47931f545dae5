"""What every port for a provider's SDK is built from."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from agent_adapter.authoring.models import (
        bill_attempt,
        closing_stream,
        compression_of,
        output_instruction,
        resolve_key_fields,
        response_events,
    )

    from ._assembler import StreamAssembler
    from ._compressed import generate_compressed, stream_compressed
    from ._credentials import Credentials, CredentialsCallback
    from ._driver import Driver, checked_client_kwargs
    from ._http_errors import model_error
    from ._layout import PromptLayout
    from ._load import load_model
    from ._model import ProviderModel
    from ._prompt_cache import PromptCachePlugin
    from ._reader import ReplyReader
    from ._requests import (
        Breakpoint,
        CallIds,
        json_arguments,
        layered,
        own_items,
        per_definition,
        split_media,
        split_system,
    )
    from ._thought import LeadingThought, without_leading_thought
    from ._usage import (
        normalise_usage,
        usage_anthropic,
        usage_gemini,
        usage_openai_chat,
        usage_openai_responses,
        usage_voyage,
    )
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "agent_adapter.authoring.models": [
                "bill_attempt",
                "closing_stream",
                "compression_of",
                "output_instruction",
                "resolve_key_fields",
                "response_events",
            ],
            "._assembler": ["StreamAssembler"],
            "._compressed": ["generate_compressed", "stream_compressed"],
            "._credentials": ["Credentials", "CredentialsCallback"],
            "._driver": ["Driver", "checked_client_kwargs"],
            "._http_errors": ["model_error"],
            "._layout": ["PromptLayout"],
            "._load": ["load_model"],
            "._model": ["ProviderModel"],
            "._prompt_cache": ["PromptCachePlugin"],
            "._reader": ["ReplyReader"],
            "._requests": [
                "Breakpoint",
                "CallIds",
                "json_arguments",
                "layered",
                "own_items",
                "per_definition",
                "split_media",
                "split_system",
            ],
            "._thought": ["LeadingThought", "without_leading_thought"],
            "._usage": [
                "normalise_usage",
                "usage_anthropic",
                "usage_gemini",
                "usage_openai_chat",
                "usage_openai_responses",
                "usage_voyage",
            ],
        },
    )

__all__ = [
    "Breakpoint",
    "CallIds",
    "Credentials",
    "CredentialsCallback",
    "Driver",
    "LeadingThought",
    "PromptCachePlugin",
    "PromptLayout",
    "ProviderModel",
    "ReplyReader",
    "StreamAssembler",
    "bill_attempt",
    "checked_client_kwargs",
    "closing_stream",
    "compression_of",
    "generate_compressed",
    "json_arguments",
    "layered",
    "load_model",
    "model_error",
    "normalise_usage",
    "output_instruction",
    "own_items",
    "per_definition",
    "resolve_key_fields",
    "response_events",
    "split_media",
    "split_system",
    "stream_compressed",
    "usage_anthropic",
    "usage_gemini",
    "usage_openai_chat",
    "usage_openai_responses",
    "usage_voyage",
    "without_leading_thought",
]
