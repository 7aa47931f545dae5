"""`agent-adapter doctor`."""

from __future__ import annotations

import platform
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import click
from packaging.requirements import Requirement

from agent_adapter.authoring.plugins import plugin_names
from agent_adapter.integrations.discovery import GROUP

from ._output import FAILED, json_option, say_json, say_table

PREFIX = "agent-adapter-"
_LOAD = "import sys; from agent_adapter.integrations.discovery import get_integration as load; "
_LOAD += "load(sys.argv[1])"


class Finding(NamedTuple):
    level: str
    subject: str
    detail: str


def ours() -> dict[str, metadata.Distribution]:
    """The installed distributions of the product, by their extras' names."""
    named = ((str(d.metadata["Name"]).replace("_", "-"), d) for d in metadata.distributions())
    found = {name.removeprefix(PREFIX): d for name, d in named if name.startswith(PREFIX)}
    return dict(sorted(found.items()))


def _distributions() -> Iterator[Finding]:
    for name, distribution in ours().items():
        faults = list(filter(None, map(_fault, map(Requirement, distribution.requires or ()))))
        yield Finding("error" if faults else "ok", name, "; ".join(faults) or distribution.version)


def _fault(need: Requirement) -> str:
    if need.marker is not None and not need.marker.evaluate({"extra": ""}):
        return ""
    try:
        installed = metadata.version(need.name)
    except metadata.PackageNotFoundError:
        installed = ""
    if installed and need.specifier.contains(installed, prereleases=True):
        return ""
    fix = "install it from the same checkout" if need.name.startswith(PREFIX) else "reinstall that"
    return f"needs {need.name}{need.specifier}, and has {installed or 'none'}: {fix}"


def _namesake() -> Finding:
    for distribution in metadata.distributions(name="agent-adapter"):
        if any(file.parts[0] == "agent_adapter" for file in distribution.files or ()):
            detail = "another project's agent-adapter shares our folder: use a new environment"
            return Finding("error", "pip index", detail)
    detail = "agent-adapter on the public index is another project: install by path or git URL"
    return Finding("ok", "pip index", detail)


def _integrations(load: bool) -> Iterator[Finding]:
    names = plugin_names(GROUP)
    if not load:
        yield Finding("ok", "integrations", ", ".join(names) or "none is installed")
    for name in names if load else ():
        # Each in a process of its own, since a broken framework can end the one that imports it.
        done = subprocess.run([sys.executable, "-c", _LOAD, name], capture_output=True, text=True)
        why = done.stderr.strip().rpartition("\n")[2] if done.returncode else "loads"
        yield Finding("error" if done.returncode else "ok", f"integration {name}", why)


@click.command()
@click.option("--load", is_flag=True, help="Also import each integration, which takes a while.")
@json_option
def doctor(load: bool, as_json: bool) -> None:
    """Check this Python, the installed distributions and what they need. It uses no network."""
    findings = [
        Finding("ok", "python", f"{platform.python_version()} at {sys.executable}"),
        Finding("ok", "sqlite", sqlite3.sqlite_version),
        _namesake(),
        *_distributions(),
        *_integrations(load),
    ]
    is_ok = all(finding.level == "ok" for finding in findings)
    if as_json:
        say_json({"ok": is_ok, "checks": [finding._asdict() for finding in findings]})
    else:
        say_table(["", "CHECK", "FOUND"], findings)
    raise click.exceptions.Exit(0 if is_ok else FAILED)
