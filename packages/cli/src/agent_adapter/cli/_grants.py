"""`agent-adapter grants`."""

from __future__ import annotations

import json
from datetime import UTC, datetime

import click

from agent_adapter.approval import Grant, Grants

from ._desk import Desk, by_option, on_store
from ._output import FAILED, say, say_json, say_table, shortened
from ._state import state_option


@click.group()
def grants() -> None:
    """Make, list and revoke approvals that are given in advance."""


@grants.command()
@click.argument("approval_id")
@click.option("--run", "for_run", is_flag=True, help="Any call of this tool in this run.")
@click.option(
    "--minutes", default=60.0, show_default=True, help="Or else: calls like it, this long."
)
@click.option("--any", "any_of", multiple=True, metavar="NAME", help="An argument that may differ.")
@click.option("--up-to", multiple=True, metavar="NAME", help="A number that may be smaller.")
@by_option
@state_option
@on_store
async def add(
    desk: Desk,
    approval_id: str,
    for_run: bool,
    minutes: float,
    any_of: tuple[str, ...],
    up_to: tuple[str, ...],
    by: str,
    as_json: bool,
) -> None:
    """Approve later calls like one that you have approved."""
    if for_run and (any_of or up_to):
        raise click.UsageError("--run covers any arguments: leave out --any and --up-to.")
    if for_run:
        grant = await Grants(desk.executor).for_run(approval_id, by=by)
    else:
        grant = await Grants(desk.executor).for_calls_like(
            approval_id, by=by, for_s=minutes * 60, any_of=any_of, up_to=up_to
        )
    _show([grant], as_json)


@grants.command("list")
@state_option
@on_store
async def list_grants(desk: Desk, as_json: bool) -> None:
    """List the grants in force."""
    _show(await Grants(desk.executor).list(), as_json)


@grants.command()
@click.argument("grant_id")
@by_option
@state_option
@on_store
async def revoke(desk: Desk, grant_id: str, by: str, as_json: bool) -> int:
    """End a grant now."""
    is_revoked = await Grants(desk.executor).revoke(grant_id, by=by)
    if as_json:
        say_json({"revoked": is_revoked})
    else:
        say("It is revoked." if is_revoked else "No grant in force has this id.")
    return 0 if is_revoked else FAILED


def _show(found: list[Grant], as_json: bool) -> None:
    if as_json:
        say_json([grant.model_dump(mode="json") for grant in found])
    elif found:
        say_table(["ID", "TOOL", "CALLER", "COVERS", "BY", "UNTIL"], map(_row, found))
    else:
        say("No grant is in force.")


def _row(grant: Grant) -> list[str]:
    terms = [f"any {name}" for name in grant.any_of]
    terms += [f"{name} up to {most}" for name, most in grant.up_to.items()]
    terms.append(f"run {grant.run_id}" if grant.same is None else json.dumps(grant.same))
    until = datetime.fromtimestamp(grant.expires_at, UTC).isoformat(timespec="seconds")
    covers = shortened(", ".join(terms), 60)
    return [grant.id, grant.tool, grant.caller or "-", covers, grant.granted_by, until]
