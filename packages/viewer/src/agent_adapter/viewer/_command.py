"""`agent-adapter ui`."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from agent_adapter import Executor, MissingDependency, Principal
from agent_adapter.cli import (
    load_executor,
    load_model_option,
    load_reference,
    on_state,
    say,
    state_option,
)
from agent_adapter.errors import ConfigError
from agent_adapter.exec import default_executor
from agent_adapter.review import login_name
from agent_adapter.runs import DEFAULT_FOLDER, record

from ._chat import ChatHost
from ._desk import ApprovalDesk, require_existing
from ._otlp import import_otlp
from ._page import export
from ._serve import desk_of, run
from ._server import make_server

port_option = click.option("--port", default=8780, show_default=True, help="0 picks a free one.")
browser_option = click.option("--browser/--no-browser", default=True, help="Open the page.")
_REFERENCE = "MODULE:NAME"


@click.command()
@click.argument("runs", type=click.Path(path_type=Path), required=False)
@port_option
@browser_option
@state_option
@click.option("--approvals", envvar="AA_APPROVALS", metavar="URL", help="Another, for the inbox.")
@click.option("--reviewer", default=login_name, help="Your name; by default, your login.")
@click.option("--group", "groups", multiple=True, help="A group of approvers that you are in.")
@click.option("--sign-in", metavar=_REFERENCE, help="A SignIn, with which approvers log in.")
@click.option("--evals", default=".agent_adapter/evals", metavar="FOLDER", help="Saved reports.")
@click.option("--import", "imports", multiple=True, metavar="FILE", help="Add OTLP JSON traces.")
@click.option("--export", "out", metavar="FILE", help="Write one HTML file, and do not serve.")
@click.option("--run", "only", metavar="ID", help="Export only this run.")
@click.option("--agent", metavar=_REFERENCE, help="Chat with this agent.")
@click.option("--model", metavar=_REFERENCE, help="Or with this model, or one like openai:gpt-5.4.")
@click.option("--executor", "--registry", "tools", metavar=_REFERENCE, help="The tools.")
@click.option("--system", default="", help="The model's instructions.")
@click.option("--user", default="", help="Who is chatting.")
@click.option("--memory", metavar="sqlite:PATH", help=f"Their memory, or its {_REFERENCE}.")
@click.option("--memory-save", type=click.Choice(["none", "facts", "summary"]), default="none")
@click.option("--capture-content", is_flag=True, help="Keep content in chats' runs and imports.")
def ui(runs: Path | None, imports: tuple[str, ...], out: str | None, **given: Any) -> None:
    """Browse the runs in the folder or file RUNS, decide approvals, and chat."""
    if runs is not None and not runs.exists() and not (imports or given["agent"] or given["model"]):
        raise ConfigError(f"there is no folder or file {runs}")
    folder, keeps = runs or Path(DEFAULT_FOLDER), given["capture_content"]
    for file in imports:
        say(f"Imported {len(import_otlp(file, folder, capture_content=keeps))} traces from {file}.")
    if out is not None:
        return say(f"Wrote {export(folder, out, run=given['only'])}.")
    reviewer = Principal(given["reviewer"], claims={"groups": list(given["groups"])})
    executor = load_executor(given["tools"]) if given["tools"] else None
    if (state := given["state"]) is not None:
        require_existing(state)
        executor = on_state(executor or default_executor(), state, given["approvals"])
    desk = None if executor is None else desk_of(executor, reviewer)
    if given["approvals"] and state is None:
        desk = ApprovalDesk(given["approvals"], reviewer, executor=executor)
    with ExitStack() as stack:
        chat = None
        if given["agent"] or given["model"] or given["memory"]:
            chat = ChatHost(
                given["agent"] and load_reference(given["agent"]),
                model=given["model"] and load_model_option(given["model"]),
                executor=executor,
                system=given["system"],
                reviewer=reviewer,
                user_id=given["user"],
                memory=given["memory"] and _memory(given["memory"]),
                memory_save=given["memory_save"],
            )
            stack.enter_context(
                record(chat.executor, folder=folder, capture_content=keeps, source="chat")
            )
        login = given["sign_in"] and _login(given["sign_in"], executor)
        server = make_server(
            folder, port=given["port"], approvals=desk, chat=chat, evals=given["evals"], login=login
        )
        return run(server, "runs" if chat is None else "chat", given["browser"])


def _login(reference: str, executor: Executor | None) -> Any:
    try:
        from agent_adapter.server import BrowserLogin, SignIn
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("server", "--sign-in") from error
    if not isinstance(sign_in := load_reference(reference), SignIn):
        raise ConfigError(f"{reference} must be a SignIn, got {type(sign_in).__name__}")
    executor = executor or default_executor()
    return BrowserLogin(sign_in, state=executor.state, sink=executor.sink)


def _memory(name: str) -> Any:
    if not name.startswith("sqlite:"):
        return load_reference(name)
    try:
        from agent_adapter.memory import SQLiteMemory
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("memory", "--memory") from error
    return SQLiteMemory(name.removeprefix("sqlite:").removeprefix("///"))
