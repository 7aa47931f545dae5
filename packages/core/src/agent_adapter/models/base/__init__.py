"""What every port for a provider's SDK is built from."""

from agent_adapter.models._compression import compression_of, generate_compressed, stream_compressed
from agent_adapter.models._credentials import CredentialsCallback, resolve_key_fields
from agent_adapter.models._model_call import bill_attempt
from agent_adapter.models._output import output_instruction
from agent_adapter.models._reply import response_events
from agent_adapter.models._streams import closing_stream

from ._driver import Driver, checked_client_kwargs
from ._model import ProviderModel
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

__all__ = [
    "Breakpoint",
    "CallIds",
    "CredentialsCallback",
    "Driver",
    "ProviderModel",
    "ReplyReader",
    "bill_attempt",
    "checked_client_kwargs",
    "closing_stream",
    "compression_of",
    "generate_compressed",
    "json_arguments",
    "layered",
    "output_instruction",
    "own_items",
    "per_definition",
    "resolve_key_fields",
    "response_events",
    "split_media",
    "split_system",
    "stream_compressed",
]
