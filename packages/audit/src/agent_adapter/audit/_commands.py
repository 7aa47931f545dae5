"""`agent-adapter audit`. The key comes from the environment, since `ps` shows arguments."""

from __future__ import annotations

import os
from dataclasses import asdict
from datetime import UTC, datetime
from heapq import nlargest
from operator import attrgetter
from pathlib import Path
from typing import Any, TextIO, get_args

import click

from agent_adapter.cli import FAILED, json_option, say, say_json, say_table

from . import _export, _search, _verify
from ._folder import DEFAULT_FOLDER


def _located(ctx: click.Context, param: click.Parameter, given: str | None) -> str:
    """By default the folder; or, where there is none, the store in AA_STATE."""
    store = "" if Path(DEFAULT_FOLDER).is_dir() else os.environ.get("AA_STATE")
    where = given or store or DEFAULT_FOLDER
    return where if "://" in where else str(click.Path(exists=True).convert(where, param, ctx))


_folder = click.argument("folder", metavar="[FOLDER|URL]", required=False, callback=_located)
_since = click.option(
    "--since", metavar="TIME", help="From this ISO 8601 time on; with no zone, UTC."
)
_until = click.option("--until", metavar="TIME", help="Before this time.")


@click.group()
def audit() -> None:
    """Verify, search or export an audit log, with the key in AA_AUDIT_KEY."""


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
@_since
@_until
@click.option(
    "--out", type=click.File("w", "utf-8", lazy=True), default="-", help="A file to write."
)
def export(
    folder: str, format: _export.Format, since: str | None, until: str | None, out: TextIO
) -> None:
    """Verify the log in FOLDER, and write its events."""
    count = _export.export_to(out, folder, since=since, until=until, format=format)
    say(f"Exported {count} events.", err=True)


@audit.command()
@click.argument("logs", metavar="[FOLDER|URL]...", nargs=-1)
@click.option("--caller", default="", help="A user's or a principal's id.")
@click.option("--principal", default="", help="The principal through which that user calls.")
@click.option("--client", default="", help="The address from which a login failed.")
@click.option("--tool", default="", help="A name or a glob.")
@click.option("--action", default="", help="`call`, or one such as `lock.changed` or `settings.*`.")
@click.option("--decision", type=click.Choice(get_args(_search.Verdict)))
@click.option("--by", "decided_by", default="", help="Someone who approved or denied it.")
@_since
@_until
@click.option(
    "--limit",
    default=100,
    show_default=True,
    type=click.IntRange(0),
    help="The latest so many; 0 is all.",
)
@click.option(
    "--state",
    envvar="AA_STATE",
    show_envvar=True,
    metavar="FILE|URL",
    help="The store that has callers' names.",
)
@json_option
@click.pass_context
def search(
    ctx: click.Context,
    /,
    logs: tuple[str, ...],
    limit: int,
    state: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Show who did what, under which rule and approved by whom, in one log or several."""
    found = [_located(ctx, ctx.command.params[0], log) for log in logs or [None]]
    matches = _search.search(found, names=_names_store(state, found[0]), **filters)
    began = attrgetter("ts")  # not their order, since those that never ended come last
    calls = sorted(nlargest(limit, matches, began) if limit else matches, key=began)
    if as_json:
        say_json([asdict(call) for call in calls])
    elif calls:
        say_table(["TIME", "CALLER", "WHAT", "DECISION", "RULE", "BY", "OUTCOME"], map(_row, calls))
    else:
        say("Nothing in the log matches.")


def _names_store(state: str | None, log: str) -> str | None:
    """Unless it is given: the log's own store, or a gateway's default one beside its folder."""
    if state and "://" not in state and not Path(state).expanduser().is_file():
        raise click.UsageError("--state names no file that exists.")
    own = (
        log
        if "://" in log or Path(log).is_file()
        else str(Path(log).absolute().parent / "approvals.db")
    )
    return state or (own if "://" in own or Path(own).is_file() else None)


def _row(call: _search.AuditedCall) -> list[str]:
    moment = datetime.fromtimestamp(call.ts, UTC).isoformat(timespec="seconds")
    what = call.tool if call.action == "call" else f"{call.action} {call.tool}".strip()
    decision = "" if call.decision == "other" else call.decision
    cells = (
        call.caller,
        what,
        decision,
        ", ".join(call.rules),
        ", ".join(call.decided_by),
        call.outcome or ", ".join(f"{key}: {it}" for key, it in call.details.items()),
    )
    return [moment, *(cell or "-" for cell in cells)]
