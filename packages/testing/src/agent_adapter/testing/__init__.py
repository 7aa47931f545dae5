"""Scripted models for tests: one in the process, and one behind the providers' HTTP APIs."""

from ._model import ScriptedModel
from ._replay import Replay, ReplayMiss
from ._request import ServerRequest
from ._script import Call, Failure, Hang, Reply, ScriptError, WebSearch
from ._server import ScriptedServer

__all__ = [
    "Call",
    "Failure",
    "Hang",
    "Replay",
    "ReplayMiss",
    "Reply",
    "ScriptError",
    "ScriptedModel",
    "ScriptedServer",
    "ServerRequest",
    "WebSearch",
]
