"""LiteLLM, imported so that it downloads nothing and reads no `.env` file."""

import os

# The host's own values win. The first and last are read on import, the second on first use.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm.constants import openai_compatible_providers
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

litellm.suppress_debug_info = True  # or it prints a banner to stdout with each error

__all__ = ["AsyncHTTPHandler", "litellm", "openai_compatible_providers"]
