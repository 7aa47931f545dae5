"""The root command. A subcommand is imported only when it is run."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import distributions, entry_points
from typing import NoReturn, cast

import click

from agent_adapter import __version__

from ._output import FAILED, MISTAKE, say, say_json

GROUP = "agent_adapter.commands"
_HOOK = "agent-adapter-hook"
_OWN = {
    "approvals": "List, show, approve, deny and settle parked calls.",
    "caller": "Export or erase all that is held on one user or principal.",
    "doctor": "Check this Python and the installed distributions.",
    "grants": "Make, list and revoke approvals that are given in advance.",
    "guide": "Print a guide for coding agents.",
    "init": "Write a starter project.",
    "migrate": "Find a framework's own tools, and suggest registry code.",
    "pause": "Stop calls on every worker, or list what is stopped.",
    "serve": "Serve a registry over HTTP or MCP.",
    "tools": "List, show, call and check a registry's tools.",
    "unpause": "Let paused calls go on.",
}
_ELSEWHERE = {  # name -> the extra that brings it, and what it does
    "audit": ("audit", "Search, verify or export an audit log."),
    "demo": ("viewer", "See a refund wait for your approval, in the viewer."),
    "eval": ("evals", "Run an agent on cases, and fail below a score."),
    "optimise": ("optimiser", "Propose edits to prompts and tool descriptions."),
    "gateway": ("gateway", "Put MCP servers and APIs behind approvals and a policy."),
    "hook": ("hook", "Put Claude Code, Codex or Gemini CLI under a policy."),
    "policy": ("policy", "Check a policy file."),
    "ui": ("viewer", "Browse runs, decide approvals and chat, in a local page."),
}


def summaries() -> dict[str, str]:
    """Each command, and a line about it; nothing is loaded."""
    added = {entry.name: entry for entry in entry_points(group=GROUP)}
    lines = {n: e.dist.metadata["Summary"] or "" if e.dist else "" for n, e in added.items()}
    for name, (extra, does) in _ELSEWHERE.items():
        lines[name] = does if name in added else f"{does} Needs the {extra} extra."
    return dict(sorted((lines | _OWN).items()))


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(summaries())

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(summaries().items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name == "hook" and (own := next(iter(distributions(name=_HOOK)), None)):
            # It runs twice for each tool call, so it is spared the scan and the imports below.
            return cast("click.Command", own.entry_points[cmd_name].load())

        from agent_adapter.authoring import suggestion
        from agent_adapter.authoring.plugins import load_plugin, plugin_names
        from agent_adapter.errors import ConfigError, MissingDependency

        if cmd_name in _OWN:
            command = getattr(
                import_module(f"._{cmd_name.removeprefix('un')}", __package__), cmd_name
            )
        elif cmd_name in plugin_names(GROUP):
            command = load_plugin(GROUP, cmd_name, what="command")
        elif cmd_name in _ELSEWHERE:
            raise MissingDependency.for_extra(_ELSEWHERE[cmd_name][0], f"`{cmd_name}`")
        else:
            raise ConfigError(f"no command {cmd_name!r}{suggestion(cmd_name, summaries())}")
        if not isinstance(command, click.Command):
            raise ConfigError(f"the entry point of command {cmd_name!r} is not a click command")
        return command


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="agent-adapter")
def root() -> None:
    """Inspect, run and review the tools of your agents.

    Exit codes: 0 done, 1 a check or a call failed, 2 a mistake in the input, 3 a call is parked.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line and exit. With AA_DEBUG=1 a mistake keeps its traceback.

    Args:
        arguments: The words after the program's name; by default, those of the process.
    """
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        _run(given)
    except Exception:
        if given[:1] != ["hook"]:
            raise
        traceback.print_exc()
        sys.exit(MISTAKE)  # on any other code, a coding agent runs the tool


def _run(given: list[str]) -> NoReturn:
    from agent_adapter.errors import AdapterError

    try:
        code = root.main(given or ["--help"], "agent-adapter", standalone_mode=False)
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        ctx = getattr(error, "ctx", None)
        if ctx is not None and error.format_message() == ctx.get_help():
            click.echo(ctx.get_help(), err=True)
            sys.exit(MISTAKE)
        hint = "" if ctx is None else f" See `{ctx.command_path} --help`."
        _fail(given, "usage", " ".join(error.format_message().split()) + hint, MISTAKE)
    except (AdapterError, OSError) as error:
        if os.environ.get("AA_DEBUG"):
            raise
        kind = getattr(error, "kind", "io-error")
        _fail(given, kind, str(error), FAILED if kind == "audit-log-invalid" else MISTAKE)
    sys.exit(code if isinstance(code, int) else 0)


def _fail(given: list[str], kind: str, message: str, code: int) -> NoReturn:
    if "--json" in given:
        say_json({"error": {"kind": kind, "message": message}})
    else:
        say(f"error: {message}", err=True)
    sys.exit(code)
