"""`agent-adapter caller`."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import MissingDependency
from agent_adapter.files import write_private
from agent_adapter.privacy import CallerData

from ._desk import Desk, by_option, on_store
from ._output import FAILED, say, say_json, say_table
from ._references import load_reference
from ._state import state_option

_RUNS = Path(".agent_adapter/runs")


@click.group()
def caller() -> None:
    """Export or erase all that is held on one user or principal."""


def _places(command: Callable[..., None]) -> Callable[..., None]:
    folder = click.Path(exists=True, file_okay=False)
    for option in (
        click.argument("name"),
        click.option("--principal", default="", help="The principal through which the user calls."),
        click.option(
            "--executor", "source", metavar="MODULE:NAME", help="For its cache and recorder."
        ),
        click.option("--memory", multiple=True, metavar="FILE|MODULE:NAME", help="A memory."),
        click.option(
            "--runs", multiple=True, type=folder, help=f"Recorded runs; by default, {_RUNS}."
        ),
        by_option,
        state_option,
    ):
        command = option(command)
    return command


def _arguments(
    desk: Desk,
    name: str,
    source: str | None,
    memory: tuple[str, ...],
    runs: tuple[str, ...],
    **rest: str,
) -> dict[str, Any]:
    folders = list(runs) or [str(_RUNS)] * _RUNS.is_dir()
    memories = list(map(_memory, memory))
    return {
        "executor": desk.under(source),
        "caller": name,
        "memories": memories,
        "runs": folders,
        **rest,
    }


def _memory(where: str) -> object:
    if not Path(where).is_file():
        return load_reference(where)
    try:
        return import_module("agent_adapter.memory").SQLiteMemory(where)
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("memory", "--memory") from error


@caller.command()
@click.option(
    "--out", type=click.Path(dir_okay=False), help="A file to write; by default, the output."
)
@_places
@on_store
async def export(desk: Desk, out: str | None, as_json: bool, **places: Any) -> int:
    """Write all that is held on NAME, as JSON."""
    held = await aa.export_caller(**_arguments(desk, **places))
    if out is None:
        say_json(asdict(held))
        return FAILED if held.not_reached else 0
    write_private(Path(out), json.dumps(to_jsonable(asdict(held)), indent=2).encode())
    return _report(held, as_json, "EXPORTED")


@caller.command()
@click.confirmation_option(prompt="Erasing cannot be undone. Go on?")
@_places
@on_store
async def erase(desk: Desk, as_json: bool, **places: Any) -> int:
    """Erase the approvals, threads, checkpoints, memories, cache entries and runs of NAME."""
    return _report(await aa.erase_caller(**_arguments(desk, **places)), as_json, "ERASED")


def _report(found: CallerData, as_json: bool, done: str) -> int:
    if as_json:
        say_json({"counts": found.counts, "not_reached": found.not_reached})
    elif found.counts:
        say_table(["KIND", done], found.counts.items())
    else:
        say("Nothing was found.")
    for place in () if as_json else found.not_reached:
        say(f"Not reached: {place}.", err=True)
    return FAILED if found.not_reached else 0
