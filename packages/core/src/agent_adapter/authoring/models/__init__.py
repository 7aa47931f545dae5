"""For the authors of model ports and wrappers: replies, streams, cache keys and billing."""

from agent_adapter._messages import NO_USAGE, FinishReason
from agent_adapter.models._compression import compression_of
from agent_adapter.models._endings import can_go_on, is_finished
from agent_adapter.models._host_reply import HostResult, read_reply
from agent_adapter.models._instrumented import cut_short, port_name
from agent_adapter.models._key_fields import AccountField, resolve_key_fields
from agent_adapter.models._model_call import (
    Instruments,
    ModelCall,
    ModelHooks,
    bill_attempt,
    is_billed,
    rewritten,
)
from agent_adapter.models._output import output_instruction
from agent_adapter.models._reply import response_events
from agent_adapter.models._streams import closing_stream
from agent_adapter.models._thinking import without_thinking

__all__ = [
    "NO_USAGE",
    "AccountField",
    "FinishReason",
    "HostResult",
    "Instruments",
    "ModelCall",
    "ModelHooks",
    "bill_attempt",
    "can_go_on",
    "closing_stream",
    "compression_of",
    "cut_short",
    "is_billed",
    "is_finished",
    "output_instruction",
    "port_name",
    "read_reply",
    "resolve_key_fields",
    "response_events",
    "rewritten",
    "without_thinking",
]
