"""Loading what a user names as `module:name` or `file.py:name`."""

from __future__ import annotations

import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agent_adapter import Executor


def load_reference(reference: str) -> Any:
    """The object that `reference` names; the current folder is on the import path.

    Args:
        reference: `MODULE:NAME`, as in `app.tools:registry`.

    Raises:
        ConfigError: The module cannot be imported, or lacks the name.
    """
    from agent_adapter.authoring import suggestion
    from agent_adapter.errors import ConfigError

    where, _, name = reference.rpartition(":")
    if not where or not name:
        raise ConfigError(f"write MODULE:NAME, as in app.tools:registry; got {reference!r}")
    folders, module = [Path.cwd()], where
    if where.endswith(".py"):
        if not (file := Path(where).absolute()).is_file():
            raise ConfigError(f"there is no file {where}")
        folders, module = [file.parent, *folders], file.stem
    sys.path[:0] = map(str, folders)
    try:
        found: Any = import_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if Path(f.filename).is_relative_to(folders[0])]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise ConfigError(
            f"cannot import {where}: {type(error).__name__}: {error}{place}"
        ) from error
    for part in name.split("."):
        if not hasattr(found, part):
            raise ConfigError(f"{where} has no {name!r}{suggestion(part, dir(found))}")
        found = getattr(found, part)
    return found


def load_executor(reference: str) -> Executor:
    """The `Executor` that `reference` names, or a plain one on the `Registry` that it names.

    Args:
        reference: `MODULE:NAME`, as in `app.tools:registry`.

    Raises:
        ConfigError: It names something else.
    """
    from agent_adapter import Executor, Registry
    from agent_adapter.errors import ConfigError

    found = load_reference(reference)
    if isinstance(found, Executor):
        return found
    if isinstance(found, Registry):
        return Executor(found)
    raise ConfigError(f"{reference} is a {type(found).__name__}, not a Registry or an Executor")


def load_model_option(name: str) -> Any:
    """The model with a name such as `openai:gpt-5.4`, or else the one that `module:name` names.

    Args:
        name: What the user gave on the command line.
    """
    from agent_adapter.authoring.plugins import plugin_names
    from agent_adapter.models import load_model

    providers = {"openai", "anthropic", "gemini", "litellm", *plugin_names("agent_adapter.models")}
    return load_model(name) if name.partition(":")[0] in providers else load_reference(name)
