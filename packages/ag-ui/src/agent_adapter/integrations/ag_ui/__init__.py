"""AG-UI: a run as a stream of events for a user interface, with approvals as interrupts."""

from ._bridge import Agent, AGUIBridge
from ._endpoint import Authenticate, agui_endpoint, anonymous
from ._input import AGUIInputInvalid, parse_input
from ._integration import INTEGRATION, TARGET, AGUIIntegration
from ._interrupts import InterruptTable, PendingCall
from ._messages import to_messages
from ._run import AGUIRun

__all__ = [
    "INTEGRATION",
    "TARGET",
    "AGUIBridge",
    "AGUIInputInvalid",
    "AGUIIntegration",
    "AGUIRun",
    "Agent",
    "Authenticate",
    "InterruptTable",
    "PendingCall",
    "agui_endpoint",
    "anonymous",
    "parse_input",
    "to_messages",
]
