"""Serve tools as an A2A agent, and import the skills of remote agents."""

from ._agent import ToolAgent, a2a_executor
from ._app import a2a_app
from ._callers import PRINCIPAL_STATE, Authenticator, Authorizer, Caller, static_bearer
from ._calling import call_remote
from ._card import CARD_PATH, INTEGRATION, TOOLS_EXTENSION, A2AIntegration, agent_card, agent_skill
from ._connection import A2AConnection, connect_a2a
from ._guard import HostRefused, ResponseTooLarge
from ._importing import import_a2a
from ._task_store import bounded_task_store

__all__ = [
    "CARD_PATH",
    "INTEGRATION",
    "PRINCIPAL_STATE",
    "TOOLS_EXTENSION",
    "A2AConnection",
    "A2AIntegration",
    "Authenticator",
    "Authorizer",
    "Caller",
    "HostRefused",
    "ResponseTooLarge",
    "ToolAgent",
    "a2a_app",
    "a2a_executor",
    "agent_card",
    "agent_skill",
    "bounded_task_store",
    "call_remote",
    "connect_a2a",
    "import_a2a",
    "static_bearer",
]
