"""`agent-adapter audit`. The key comes from the environment, since `ps` shows arguments."""

from __future__ import annotations

from dataclasses import asdict
from typing import TextIO

import click

from agent_adapter.cli import FAILED, json_option, say, say_json

from . import _export, _verify

_folder = click.argument("folder", default=".agent_adapter/audit", type=click.Path(exists=True))


@click.group()
def audit() -> None:
    """Verify or export an audit log, with the key in AA_AUDIT_KEY."""


@audit.command()
@_folder
@click.option("--anchor", help="What an earlier verify printed; it catches a rollback.")
@click.option("--sealed", is_flag=True, help="Also fail if the log is not sealed.")
@json_option
def verify(folder: str, anchor: str | None, sealed: bool, as_json: bool) -> None:
    """Check every record of the log in FOLDER."""
    checked = _verify.verify(folder, anchor=anchor)
    if as_json:
        say_json(asdict(checked) | {"anchor": checked.anchor})
    else:
        say(checked.summary() + f"\nanchor: {checked.anchor}" * checked.ok)
    raise click.exceptions.Exit(0 if (checked.sealed if sealed else checked.ok) else FAILED)


@audit.command()
@_folder
@click.option("--format", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@click.option("--since", metavar="TIME", help="From this ISO 8601 time on; with no zone, UTC.")
@click.option("--until", metavar="TIME", help="Before this time.")
@click.option(
    "--out", type=click.File("w", "utf-8", lazy=True), default="-", help="A file to write."
)
def export(
    folder: str, format: _export.Format, since: str | None, until: str | None, out: TextIO
) -> None:
    """Verify the log in FOLDER, and write its events."""
    count = _export.export_to(out, folder, since=since, until=until, format=format)
    say(f"Exported {count} events.", err=True)
