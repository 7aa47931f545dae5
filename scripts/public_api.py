"""The public names of the installed distributions, one a line, as the snapshots hold them.

Run it to write each one's `packages/<x>/public_api.txt` again, or those of the distributions that
you name; `--check` fails on a difference.
A line that disappears or changes is a break, unless it only gains an optional parameter.
"""

from __future__ import annotations

import difflib
import importlib
import inspect
import sys
from collections.abc import Iterator
from importlib.metadata import distributions as installed
from typing import Any

from workspace import PREFIX, Distribution, distributions

_LITERALS = (str, int, float, bool, type(None))


def _is_literal(default: Any) -> bool:
    return type(default) in _LITERALS and default != sys.executable


def _parameters(function: Any) -> str:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    plain = [
        p.replace(
            annotation=p.empty,
            default=p.default if p.default is p.empty or _is_literal(p.default) else ...,
        )
        for p in signature.parameters.values()
        if not p.name.startswith("_")
    ]
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def _is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("agent_adapter")


def _describe(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(thing):
        yield f"{name}{_parameters(thing)}{' async' * inspect.iscoroutinefunction(thing)}"
    elif isinstance(thing, type) and _is_ours(thing):
        is_protocol = getattr(thing, "_is_protocol", False)
        builtin = issubclass(thing, Exception) and not inspect.isfunction(thing.__init__)
        yield name + ("" if is_protocol or builtin else _parameters(thing))
        own = {
            n: m
            for base in reversed(thing.__mro__)
            if _is_ours(base)
            for n, m in vars(base).items()
        }
        for member, value in sorted(own.items()):
            value = getattr(value, "__func__", value)
            is_shown = inspect.isfunction(value) or isinstance(value, property)
            if is_shown and not member.startswith(("_", "model_")):
                yield from _describe(f"{name}.{member}", value)
    else:
        yield name


def lines(distribution: Distribution) -> Iterator[str]:
    described = set()
    for module in map(importlib.import_module, distribution.public_modules):
        for name in sorted(getattr(module, "__all__", ())):
            thing = getattr(module, name)
            first, *members = _describe(f"{module.__name__}.{name}", thing)
            yield from [first] if id(thing) in described else [first, *members]
            described.add(id(thing))


def main() -> int:
    present, stale = {found.name for found in installed()}, False
    named = set(sys.argv[1:]) - {"--check"}
    for name, distribution in distributions().items():
        if PREFIX + name in present and (name in named or not named):
            file, current = distribution.folder / "public_api.txt", list(lines(distribution))
            if "--check" not in sys.argv:
                file.write_text("".join(f"{line}\n" for line in current), "utf-8")
                continue
            saved = file.read_text("utf-8").splitlines() if file.exists() else []
            for line in difflib.unified_diff(saved, current, str(file), "now", n=0, lineterm=""):
                print(line)
                stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
