"""Finding a format by its name, or from the messages."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal

from agent_adapter.authoring.plugins import load_plugin, plugin_names
from agent_adapter.errors import AdapterError, ConfigError

from ._base import MessageFormat

GROUP = "agent_adapter.formats"
FormatName = Literal["auto", "messages", "openai", "openai_responses", "anthropic", "gemini"]
# In this order, because a list of plain role and content dicts fits several.
_BUILT_IN = ("messages", "openai", "openai_responses", "anthropic", "gemini")


def available_formats() -> list[str]:
    """The names of the installed formats; none is loaded."""
    return plugin_names(GROUP)


@cache
def get_format(name: str) -> MessageFormat[Any]:
    """The format registered as `name`.

    Args:
        name: The format's name, such as "openai".

    Raises:
        ConfigError: It is unknown, or is not a `MessageFormat`.
    """
    found = load_plugin(GROUP, name, what="message format")
    if isinstance(found, type) and issubclass(found, MessageFormat):
        found = found()
    if not isinstance(found, MessageFormat):
        raise ConfigError(f"message format {name!r} is not a subclass of MessageFormat")
    return found


def named(format: str | MessageFormat[Any]) -> MessageFormat[Any]:
    if not isinstance(format, str | MessageFormat):
        raise ConfigError(f"a format is a name or a MessageFormat instance, got {format!r}")
    return get_format(format) if isinstance(format, str) else format


def format_for(natives: Sequence[Any], format: str | MessageFormat[Any]) -> MessageFormat[Any]:
    """The format of all of `natives`."""
    if format == "auto":
        return _detect(natives)
    found = named(format)
    for index, native in enumerate(natives):
        if not found.recognises(native):
            name = format if isinstance(format, str) else type(format).__name__
            raise ConfigError(
                f"message {index} (a {type(native).__name__}) is not in the format {name!r}: "
                f'use compress_for or convert with format="auto", or one of {available_formats()}'
            )
    return found


def _detect(natives: Sequence[Any]) -> MessageFormat[Any]:
    broken: AdapterError | None = None
    for name in _candidates(natives):
        try:
            found = get_format(name)
        except AdapterError as error:
            broken = broken or error
            continue
        if all(map(found.recognises, natives)):
            return found
    types = sorted({type(native).__name__ for native in natives})
    raise ConfigError(
        f"no installed format fits all of these messages ({', '.join(types)}): install the "
        f"framework's extra, or pass format= as one of {available_formats()}"
        + (f"; {broken}" if broken else "")
    ) from broken


def _candidates(natives: Sequence[Any]) -> Iterator[str]:
    """Only formats whose framework is already imported, so detection never loads another."""
    yield from _BUILT_IN
    others = [name for name in available_formats() if name not in _BUILT_IN]
    modules = {base.__module__ for kind in set(map(type, natives)) for base in kind.__mro__}
    yield from _named_after(others, (part for m in modules for part in m.split(".")[:2]))
    yield from _named_after(others, (module for module in list(sys.modules) if "." not in module))


def _named_after(names: list[str], packages: Iterable[str]) -> list[str]:
    plain = {package.replace("_", "") for package in packages}
    return [name for name in names if any(p.startswith(name.replace("_", "")) for p in plain)]
