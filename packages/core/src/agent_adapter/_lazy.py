"""Names that a package exports without importing them until they are used."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

import agent_adapter.errors as errors


def lazy_names(
    package: str,
    homes: Mapping[str, Iterable[str]],
    elsewhere: Mapping[str, tuple[str, str]] | None = None,
) -> Callable[[str], Any]:
    """A module `__getattr__` for `package`.

    Args:
        package: The module that exports the names.
        homes: Module of this distribution -> its names.
        elsewhere: Name -> (the extra that brings it, its module).
    """
    local = {
        name: module
        for module, names in homes.items()
        for name in (names.split() if isinstance(names, str) else names)
    }

    def load(name: str) -> Any:
        if name in local:
            module = import_module(local[name], package)
        elif elsewhere and name in elsewhere:
            extra, path = elsewhere[name]
            try:
                module = import_module(path)
            except ModuleNotFoundError as error:
                raise errors.MissingDependency.for_extra(extra, name, module=error.name) from error
        else:
            is_error = name in errors.__all__
            hint = f": write `from agent_adapter.errors import {name}`" if is_error else ""
            raise AttributeError(f"module {package!r} has no attribute {name!r}{hint}")
        value = getattr(module, name)
        setattr(sys.modules[package], name, value)
        return value

    return load


def names_in(extra: str, module: str, names: str) -> dict[str, tuple[str, str]]:
    """Entries of `elsewhere`, for the space-separated `names` of one module."""
    return dict.fromkeys(names.split(), (extra, module))
