"""For the authors of distributions: checking settings, and wording values and errors."""

from typing import TYPE_CHECKING

from agent_adapter._argument_types import checks_types, checks_types_except
from agent_adapter._checks import require_amount, require_count, require_methods, require_type
from agent_adapter._control_flow import is_control_flow
from agent_adapter._encoding import to_jsonable, to_text
from agent_adapter._forwarding import takes_arguments_of
from agent_adapter._gate import Gate, Turns
from agent_adapter._lazy import lazy_names
from agent_adapter._logs import log_failure
from agent_adapter._once import Once
from agent_adapter._printing import printable
from agent_adapter._record import Record
from agent_adapter._tools._inner import InnerCalls
from agent_adapter._tools._registry import declared_spec
from agent_adapter._tools._spec import UNTRUSTED
from agent_adapter.runtime._fork import reset_after_fork
from agent_adapter.schema._names import suggestion

if TYPE_CHECKING:
    from agent_adapter._media import media_in
    from agent_adapter._retry_after import retry_after_of
    from agent_adapter._stored_values import pack, unpack
    from agent_adapter._tools._keywords import ImportOptions, OperationOptions, ToolOptions
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "agent_adapter._media": "media_in",
            "agent_adapter._retry_after": "retry_after_of",
            "agent_adapter._stored_values": "pack unpack",
            "agent_adapter._tools._keywords": "ImportOptions OperationOptions ToolOptions",
        },
    )

__all__ = [
    "UNTRUSTED",
    "Gate",
    "ImportOptions",
    "InnerCalls",
    "Once",
    "OperationOptions",
    "Record",
    "ToolOptions",
    "Turns",
    "checks_types",
    "checks_types_except",
    "declared_spec",
    "is_control_flow",
    "lazy_names",
    "log_failure",
    "media_in",
    "pack",
    "printable",
    "require_amount",
    "require_count",
    "require_methods",
    "require_type",
    "reset_after_fork",
    "retry_after_of",
    "suggestion",
    "takes_arguments_of",
    "to_jsonable",
    "to_text",
    "unpack",
]
