"""`agent-adapter pause` and `unpause`."""

from __future__ import annotations

from dataclasses import asdict

import click

from agent_adapter.approval import Pauses

from ._desk import Desk, by_option, on_store
from ._output import FAILED, say, say_json, say_table
from ._state import state_option

_tool = click.option("--tool", default="", help="Only this tool; a glob is allowed.")
_caller = click.option("--caller", default="", help="Only this user or principal.")


@click.command()
@_tool
@_caller
@click.option("--reason", default="", help="For other operators.")
@click.option("--list", "only_lists", is_flag=True, help="Show the pauses, and change nothing.")
@by_option
@state_option
@on_store
async def pause(
    desk: Desk, tool: str, caller: str, reason: str, only_lists: bool, by: str, as_json: bool
) -> None:
    """Stop all calls, or one tool's or caller's, on every worker within two seconds."""
    pauses = Pauses(desk.executor)
    if not only_lists:
        await pauses.pause(tool=tool, caller=caller, reason=reason, by=by)
    await _show(pauses, as_json)


@click.command()
@_tool
@_caller
@click.option("--all", "ends_all", is_flag=True, help="End every pause.")
@by_option
@state_option
@on_store
async def unpause(
    desk: Desk, tool: str, caller: str, ends_all: bool, by: str, as_json: bool
) -> int:
    """End the pause that was made with the same --tool and --caller."""
    pauses = Pauses(desk.executor)
    named = [(p.tool, p.caller) for p in await pauses.list()] if ends_all else [(tool, caller)]
    ended = [await pauses.unpause(tool=tool, caller=caller, by=by) for tool, caller in named]
    if not all(ended):
        say("No pause has just this --tool and --caller.", err=True)
    await _show(pauses, as_json)
    return 0 if all(ended) else FAILED


async def _show(pauses: Pauses, as_json: bool) -> None:
    found = await pauses.list()
    if as_json:
        say_json([asdict(each) for each in found])
    elif found:
        rows = ([p.tool or "all", p.caller or "all", p.paused_by, p.reason or "-"] for p in found)
        say_table(["PAUSED TOOLS", "CALLERS", "BY", "REASON"], rows)
    else:
        say("Nothing is paused.")
