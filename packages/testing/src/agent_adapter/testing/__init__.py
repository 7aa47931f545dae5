"""Scripted models for tests: one in the process, and one behind the providers' HTTP APIs."""

from ._model import ScriptedModel
from ._script import Call, Failure, Hang, Reply, ScriptError

__all__ = ["Call", "Failure", "Hang", "Reply", "ScriptError", "ScriptedModel"]
