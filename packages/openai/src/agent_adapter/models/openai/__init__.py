"""OpenAI's Chat Completions and Responses APIs, and the servers that speak them."""

from ._chat_reply import ChatReader, parse_chat_completion
from ._chat_request import build_chat_request
from ._model import OpenAIModel
from ._prompt_cache import OpenAIPromptCache
from ._responses_reply import parse_response
from ._responses_request import build_responses_request

__all__ = [
    "ChatReader",
    "OpenAIModel",
    "OpenAIPromptCache",
    "build_chat_request",
    "build_responses_request",
    "parse_chat_completion",
    "parse_response",
]
