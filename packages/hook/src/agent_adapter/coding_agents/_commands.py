"""`agent-adapter hook`. An agent runs the tool if its hook crashes, so every failure exits 2."""

from __future__ import annotations

import gc
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from agent_adapter.cli import say, state_option
from agent_adapter.errors import AdapterError

from ._agents import AGENTS, BLOCKS, Answer, failure

_SHORTEST_DEFAULT_S = 60  # Gemini CLI's; the others wait longer for a hook
_confirm_option = click.option(
    "--confirm",
    type=click.Choice(["agent", "inbox"]),
    default="agent",
    show_default=True,
    help="Where a person is asked: by the agent if it can ask, or always in the inbox.",
)
_exiting = threading.RLock()


class _Hook(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = args[:1] and args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if is_named else ["answer", *args])


@click.group(cls=_Hook, subcommand_metavar="POLICY | COMMAND [ARGS]...")
def hook() -> None:
    """Put Claude Code, Codex or Gemini CLI under a policy.

    `hook POLICY` is short for `hook answer POLICY`, which is what the agent runs.
    """


@hook.command()
@click.argument("policy", type=Path)
@click.option("--agent", type=click.Choice(list(AGENTS)), help="By default, the event shows it.")
@state_option
@_confirm_option
@click.option(
    "--timeout",
    type=click.FloatRange(1, 86400),
    default=_SHORTEST_DEFAULT_S,
    show_default=True,
    help="The seconds for which the agent waits for its hook. The call is blocked before that.",
)
def answer(
    policy: Path, agent: str | None, state: str | None, confirm: str, timeout: float
) -> None:
    """Judge or record the tool call in the agent's event, which is on standard input."""
    gc.disable()  # the process is short, and collections would only slow it
    margin = min(timeout / 4, 5)
    deadline = time.monotonic() + timeout - 2 * margin
    late = failure(f"it was not done after {timeout - margin:g} seconds; is the state store up?")
    watchdog = threading.Timer(timeout - margin, _exit_with, [late])
    watchdog.daemon = True
    watchdog.start()
    try:
        _exit_with(_answer(policy, agent, state, confirm == "inbox", deadline))
    except (AdapterError, OSError) as error:
        _exit_with(failure(str(error)))
    except BaseException as error:
        is_debugging = os.environ.get("AA_DEBUG")
        hint = f"{type(error).__name__}; AA_DEBUG=1 shows the traceback"
        _exit_with(failure(traceback.format_exc() if is_debugging else hint))


def _answer(
    policy: Path, agent: str | None, state: str | None, inbox_only: bool, deadline: float
) -> Answer:
    import asyncio

    from ._events import read_event
    from ._governing import govern

    if sys.stdin.isatty():
        return failure("it reads an agent's event on standard input; see `hook install --help`")
    if (event := read_event(sys.stdin.buffer, agent)) is None:
        return Answer()
    # Not `asyncio.run`, which waits for threads before it gives the answer.
    work = govern(event, policy, state, inbox_only, deadline)
    return asyncio.new_event_loop().run_until_complete(work)


def _exit_with(answer: Answer) -> NoReturn:
    """At once, since a stuck thread would keep the process until the agent gave up on it."""
    _exiting.acquire()
    code = BLOCKS
    with suppress(OSError, ValueError, AttributeError):
        for stream, text in ((sys.stderr, answer.err), (sys.stdout, answer.out)):
            if text:
                stream.buffer.write(f"{text}\n".encode(errors="replace"))
                stream.flush()
        code = answer.code
    os._exit(code)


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
@_confirm_option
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
