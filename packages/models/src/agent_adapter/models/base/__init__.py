"""What every port for a provider's SDK is built from."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names

if TYPE_CHECKING:
    from ._assembler import StreamAssembler
    from ._citations import claude_citation
    from ._compressed import compresses_first, generate_compressed
    from ._credentials import Credentials, CredentialsCallback
    from ._driver import Driver, azure_endpoint, checked_client_kwargs
    from ._families import family_of, sampling_for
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
        share_out,
        split_media,
        split_system,
    )
    from ._thought import LeadingThought, without_leading_thought
    from ._tool_loading import DeferredTool, LoadingResult
    from ._unicode import well_formed
    from ._usage import (
        normalise_usage,
        usage_anthropic,
        usage_gemini,
        usage_openai_chat,
        usage_openai_responses,
        usage_voyage,
    )
    from ._watching import watch_body
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._assembler": ["StreamAssembler"],
            "._citations": ["claude_citation"],
            "._compressed": ["generate_compressed", "compresses_first"],
            "._credentials": ["Credentials", "CredentialsCallback"],
            "._driver": ["Driver", "azure_endpoint", "checked_client_kwargs"],
            "._families": ["family_of", "sampling_for"],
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
                "share_out",
                "split_media",
                "split_system",
            ],
            "._thought": ["LeadingThought", "without_leading_thought"],
            "._tool_loading": ["DeferredTool", "LoadingResult"],
            "._unicode": ["well_formed"],
            "._watching": ["watch_body"],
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
    "DeferredTool",
    "Driver",
    "LeadingThought",
    "LoadingResult",
    "PromptCachePlugin",
    "PromptLayout",
    "ProviderModel",
    "ReplyReader",
    "StreamAssembler",
    "azure_endpoint",
    "checked_client_kwargs",
    "claude_citation",
    "compresses_first",
    "family_of",
    "generate_compressed",
    "json_arguments",
    "layered",
    "load_model",
    "model_error",
    "normalise_usage",
    "own_items",
    "per_definition",
    "sampling_for",
    "share_out",
    "split_media",
    "split_system",
    "usage_anthropic",
    "usage_gemini",
    "usage_openai_chat",
    "usage_openai_responses",
    "usage_voyage",
    "watch_body",
    "well_formed",
    "without_leading_thought",
]
