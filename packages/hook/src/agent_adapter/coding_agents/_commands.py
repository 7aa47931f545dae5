"""`agent-adapter hook`."""

from __future__ import annotations

from pathlib import Path

import click

from agent_adapter.cli import say, state_option

from . import _answering
from ._agents import AGENTS


class _Hook(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = args[:1] and args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if is_named else ["answer", *args])


@click.group(cls=_Hook, subcommand_metavar="POLICY | COMMAND [ARGS]...")
def hook() -> None:
    """Put Claude Code, Codex or Gemini CLI under a policy.

    `hook POLICY` is short for `hook answer POLICY`, which judges one event of the agent.
    """


@hook.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def answer(words: tuple[str, ...]) -> None:
    """Judge or record the tool call in the agent's event, which is on standard input."""
    _answering.answer(words)


@hook.command()
@click.argument("agent", type=click.Choice(list(AGENTS)))
@click.option(
    "--policy",
    type=Path,
    default="policy.yaml",
    show_default=True,
    help="The policy file. If there is none, a starter is written.",
)
@state_option
@click.option(
    "--confirm", type=click.Choice(_answering.ASKERS), default="agent", help=_answering.ASKERS_HELP
)
@click.option("--undo", is_flag=True, help="Take the hook out again. The policy and logs stay.")
def install(agent: str, policy: Path, state: str | None, confirm: str, undo: bool) -> None:
    """Add the hook to AGENT's settings for the project in the current folder."""
    from . import _installing

    project, named = Path.cwd(), AGENTS[agent]
    if undo:
        lines = _installing.uninstall(named, project)
    else:
        lines = _installing.install(named, project, policy, state, confirm == "inbox")
    for line in lines:
        say(line)
