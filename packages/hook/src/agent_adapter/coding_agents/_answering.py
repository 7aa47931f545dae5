"""Answering one event. An agent runs the tool if its hook crashes, so every failure exits 2."""

from __future__ import annotations

import gc
import os
import sys
import threading
import time
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from agent_adapter.errors import AdapterError

from ._agents import AGENTS, BLOCKS, Answer, failure

ASKERS = ("agent", "inbox")
ASKERS_HELP = (
    "Where a person is asked: by default by the agent if it can ask, or always in the inbox."
)
_SHORTEST_DEFAULT_S = 60  # Gemini CLI's; the others wait longer for a hook
_DAY_S = 86400
_exiting = threading.RLock()


def answer(words: Sequence[str]) -> NoReturn:
    """Judge or record the tool call in the agent's event, which is on standard input."""
    gc.disable()  # the process is short, and collections would only slow it
    options = _options(words)
    timeout = options.timeout
    margin = min(timeout / 4, 5)
    deadline = time.monotonic() + timeout - 2 * margin
    late = failure(f"it was not done after {timeout - margin:g} seconds; is the state store up?")
    watchdog = threading.Timer(timeout - margin, _exit_with, [late])
    watchdog.daemon = True
    watchdog.start()
    try:
        _exit_with(_judged(options, deadline))
    except (AdapterError, OSError) as error:
        _exit_with(failure(str(error)))
    except BaseException as error:
        is_debugging = os.environ.get("AA_DEBUG")
        hint = f"{type(error).__name__}; AA_DEBUG=1 shows the traceback"
        _exit_with(failure(traceback.format_exc() if is_debugging else hint))


def _options(words: Sequence[str]) -> Namespace:
    # Not with click, which would add its import to both processes of every tool call.
    parser = ArgumentParser("agent-adapter hook", description=answer.__doc__, allow_abbrev=False)
    parser.add_argument("policy", type=Path, help="The policy file.")
    parser.add_argument("--agent", choices=AGENTS, help="By default, the event shows it.")
    parser.add_argument(
        "--state",
        default=os.environ.get("AA_STATE"),
        metavar="FILE|URL",
        help="Where calls wait and runs are counted: a SQLite file, or a URL such as "
        "redis://host. By default, AA_STATE names it.",
    )
    parser.add_argument("--confirm", choices=ASKERS, default="agent", help=ASKERS_HELP)
    parser.add_argument(
        "--timeout",
        type=float,
        default=_SHORTEST_DEFAULT_S,
        help="The seconds for which the agent waits for its hook, %(default)s by default. "
        "The call is blocked before that.",
    )
    options = parser.parse_args(words)
    if not 1 <= options.timeout <= _DAY_S:
        parser.error(f"--timeout must be from 1 to {_DAY_S} seconds")
    return options


def _judged(options: Namespace, deadline: float) -> Answer:
    import asyncio

    from ._events import read_event
    from ._governing import govern

    if sys.stdin.isatty():
        return failure("it reads an agent's event on standard input; see `hook install --help`")
    if (event := read_event(sys.stdin.buffer, options.agent)) is None:
        return Answer()
    # Not `asyncio.run`, which waits for threads before it gives the answer.
    work = govern(event, options.policy, options.state, options.confirm == "inbox", deadline)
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
