"""An agent whose model writes scripts that call its tools."""

from ._agent import CodeActAgent
from ._monty import MontyRuntime
from ._runtime import CallHandler, CodeRuntime, ScriptCall, ScriptEnd, ScriptPause, ScriptReply

__all__ = [
    "CallHandler",
    "CodeActAgent",
    "CodeRuntime",
    "MontyRuntime",
    "ScriptCall",
    "ScriptEnd",
    "ScriptPause",
    "ScriptReply",
]
