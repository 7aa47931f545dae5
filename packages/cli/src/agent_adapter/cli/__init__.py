"""The command line, and what a distribution needs to add a command to it."""

from ._main import main
from ._output import FAILED, PENDING, json_option, say, say_json, say_table
from ._references import load_executor, load_model_option, load_reference
from ._state import on_state, state_option

__all__ = [
    "FAILED",
    "PENDING",
    "json_option",
    "load_executor",
    "load_model_option",
    "load_reference",
    "main",
    "on_state",
    "say",
    "say_json",
    "say_table",
    "state_option",
]
