"""From a gateway file to its settings."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_adapter.errors import ConfigError
from agent_adapter.policy import read_document

from ._clients import in_our_form
from ._fields import UnknownKey
from ._secrets import Secrets
from ._settings import MCP_SECTIONS, Settings


def load_settings(path: Path, secrets: Secrets | None = None) -> Settings:
    """The settings, or a `ConfigError` with each fault and its line, and none of the values."""
    if not path.exists():
        raise ConfigError(f"there is no file {path}: `agent-adapter gateway --init` writes one")
    try:
        data, line_of = read_document(path, what="gateway")
    except ConfigError as error:
        raise ConfigError(str(error)) from None  # its kind is that of a policy's
    try:
        data, left_out = in_our_form(data or {}, path)
    except ValueError as error:
        raise ConfigError(f"{path} is refused: {error}") from None
    except (TypeError, AttributeError):
        raise ConfigError(f"{path} is refused: a client's setting has the wrong type") from None
    try:
        settings = Settings.model_validate(_without_disabled(data), context=secrets or Secrets())
        settings.left_out.extend(left_out)
        return settings
    except ValidationError as error:
        problems = []
        for found in error.errors():
            place, cause = found["loc"], found.get("ctx", {}).get("error")
            if isinstance(cause, UnknownKey):
                place = (*place, cause.key)
            line = line_of(place) if place else None
            if place[-1:] == ("[key]",):  # a key that is refused can be a whole line of the file
                place = place[:-2]
            where = f"line {line}, " * bool(line) + ".".join(map(str, place))
            problems.append(f"{where}: " * bool(where) + str(cause or found["msg"]))
        lead = " " if len(problems) == 1 else "\n  - "
        raise ConfigError(f"{path} is refused:" + "".join(lead + p for p in problems)) from None


def _without_disabled(data: Any) -> Any:
    """They go before validation, since their variables need not be set."""
    for section in (*MCP_SECTIONS, "openapi") if isinstance(data, dict) else ():
        if isinstance(sources := data.get(section), dict):
            data[section] = {name: it for name, it in sources.items() if not _is_disabled(it)}
    return data


def _is_disabled(source: Any) -> bool:
    flag = source.get("disabled") if isinstance(source, dict) else None
    return str(flag).lower() in ("true", "t", "yes", "y", "on", "1")
