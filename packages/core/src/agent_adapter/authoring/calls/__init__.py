"""For the authors of bridges and runners: handing the executor a call, and who makes it."""

from agent_adapter._control_flow import Interrupted, is_interrupt
from agent_adapter._digest import call_digest
from agent_adapter._scope import carrying
from agent_adapter._tools._arguments import BoundArguments, NotJson
from agent_adapter._tools._decode import decode_arguments
from agent_adapter._tools._json import MAX_DEPTH, JsonCopier, OverLimit
from agent_adapter._tools._spec import ConfirmRule, Effects
from agent_adapter.approval._asking import ask, checked_port
from agent_adapter.approval._records import verified
from agent_adapter.approval._store import store_decision
from agent_adapter.exec._call.call import Ask, Bridge
from agent_adapter.exec._call.external import admit, run_admitted
from agent_adapter.exec._call.path import perform
from agent_adapter.exec._call.requests import is_shadowed
from agent_adapter.exec._call.results import status_of
from agent_adapter.exec._call.reuse import id_in_turn, prepare_in_turn
from agent_adapter.exec._call.screening import screen
from agent_adapter.exec._policy import refusal, settled
from agent_adapter.exec._runs.callers import RUN_NOTE, caller_of, context_for, owners_named
from agent_adapter.exec._runs.contexts import checked_context, id_in, in_run
from agent_adapter.exec._runs.standing import restore, snapshot
from agent_adapter.runtime._bridge import shared_loop
from agent_adapter.runtime._current import CURRENT
from agent_adapter.runtime._in_place import running_loop

__all__ = [
    "CURRENT",
    "MAX_DEPTH",
    "RUN_NOTE",
    "Ask",
    "BoundArguments",
    "Bridge",
    "ConfirmRule",
    "Effects",
    "Interrupted",
    "JsonCopier",
    "NotJson",
    "OverLimit",
    "admit",
    "ask",
    "call_digest",
    "caller_of",
    "carrying",
    "checked_context",
    "checked_port",
    "context_for",
    "decode_arguments",
    "id_in",
    "id_in_turn",
    "in_run",
    "is_interrupt",
    "is_shadowed",
    "owners_named",
    "perform",
    "prepare_in_turn",
    "refusal",
    "restore",
    "run_admitted",
    "running_loop",
    "screen",
    "settled",
    "shared_loop",
    "snapshot",
    "status_of",
    "store_decision",
    "verified",
]
