"""Checking a tool's options, with every fault reported at once."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from agent_adapter._checks import require_amount, require_count
from agent_adapter.errors import ConfigError
from agent_adapter.schema._names import is_safe_name, safe_name, suggestion

from ._inner import InnerCalls

# pydantic's JSON parser stops at 200 levels.
_DEEPEST = 128


def _expect(expected: str, holds: Callable[[Any], bool]) -> Callable[[str, Any], None]:
    def check(option: str, value: Any) -> None:
        if not holds(value):
            given = repr(value) if isinstance(value, str | int | float) else type(value).__name__
            raise ConfigError(f"{option} must be {expected}, got {given}")

    return check


def _optional(check: Callable[[str, Any], object]) -> Callable[[str, Any], object]:
    return lambda option, value: value is None or check(option, value)


def _one_of(*choices: str) -> Callable[[str, Any], None]:
    return _expect(f"one of {', '.join(map(repr, choices))}", lambda value: value in choices)


def _all_text(value: Any) -> bool:
    return isinstance(value, Collection) and all(isinstance(item, str) for item in value)


_flag = _expect("True or False", lambda value: isinstance(value, bool))
_text = _expect("a string", lambda value: isinstance(value, str))
_labels = _expect("a collection of strings", _all_text)
_mapping = _expect("a mapping with string keys", lambda v: isinstance(v, Mapping) and _all_text(v))
_names = _expect(
    "a mapping of names to names",
    lambda value: isinstance(value, Mapping) and _all_text([*value, *value.values()]),
)

POLICY: dict[str, Callable[[str, Any], object]] = {
    "kind": _text,
    "tags": _labels,
    "parallel_safe": _flag,
    "once_per_run": _flag,
    "confirm": _expect(
        "True, False or a function of (call, ctx)",
        lambda value: isinstance(value, bool) or (callable(value) and _takes_two(value)),
    ),
    "approvers": _optional(lambda _, value: as_approvers(value)),
    "asks": _flag,
    "timeout": _optional(require_amount),
    "retries": partial(require_count, minimum=0),
    "cache_ttl": _optional(require_amount),
    "cache_scope": _one_of("run", "thread", "global"),
    "prompt_hint": _optional(_text),
    "portable": _flag,
    "targets": _optional(_labels),
    "output_schema": _optional(_mapping),
    "effects": _optional(_one_of("read", "write", "destructive")),
    "idempotent": _optional(_flag),
    "requires": _labels,
    "inner": _optional(_expect("an InnerCalls", lambda value: isinstance(value, InnerCalls))),
    "max_argument_bytes": require_count,
    "max_argument_depth": _expect(
        f"a whole number from 1 to {_DEEPEST}", lambda v: type(v) is int and 1 <= v <= _DEEPEST
    ),
}
_CHECKS = POLICY | {
    "fixed": _mapping,
    "hide": _labels,
    "rename": _names,
    "llm_to_python": _names,
    "input_schema": _optional(_mapping),
    "context_param": _optional(_text),
    "original_name": _optional(_text),
    "result": _optional(_expect("a function of the tool's value", callable)),
}


def as_approvers(value: Any) -> Any:
    from agent_adapter._approvers import Approvers

    return Approvers.of(value)


def _takes_two(rule: Callable[..., Any]) -> bool:
    try:
        inspect.signature(rule, follow_wrapped=False).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # a built-in with no signature
        pass
    return True


def option_problems(options: Mapping[str, Any]) -> Iterator[str]:
    """What is wrong with the values of these options."""
    for option, value in options.items():
        try:
            if option in _CHECKS:
                _CHECKS[option](option, value)
        except ConfigError as error:
            yield str(error)


def unknown_options(given: Iterable[str], accepted: Collection[str]) -> Iterator[str]:
    """A problem for each option that is not accepted."""
    for option in given:
        if option not in accepted:
            hint = suggestion(option, accepted) or f"; known: {', '.join(sorted(accepted))}"
            yield f"unknown option {option!r}{hint}"


def identity_problems(name: Any, description: Any) -> Iterator[str]:
    """What is wrong with a tool's name and description."""
    if not isinstance(name, str) or not is_safe_name(name):
        example = f" such as {safe_name(name)!r}" if isinstance(name, str) and name else ""
        yield (
            "a tool's name has 1 to 64 ASCII letters, digits, '_' and '-', and starts with a "
            f"letter or '_'; pass a name={example}"
        )
    if not isinstance(description, str) or not description.strip():
        yield f"tool {name!r} needs a description or a docstring"


def function_problems(func: Any) -> Iterator[str]:
    """Why `func` cannot be a tool's function."""
    if not callable(func):
        yield f"expected a function, got {type(func).__name__}"
        return
    while isinstance(func, partial):
        func = func.func
    for target in (func, type(func).__call__):
        if inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target):
            yield (
                "a generator's body would run after the call has ended; return a list, "
                "and report progress with ctx.progress()"
            )
