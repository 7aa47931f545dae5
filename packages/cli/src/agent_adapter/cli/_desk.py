"""What the commands for reviewers and operators share: the stores, opened and closed again."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from inspect import isawaitable
from pathlib import Path
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.approval import ApprovalRecord, ApprovalStore
from agent_adapter.authoring.reviews import record_of
from agent_adapter.errors import ConfigError, MissingDependency
from agent_adapter.review import login_name

from ._output import json_option
from ._references import load_executor
from ._state import on_state

by_option = click.option("--by", default=login_name, help="Your name; by default, your login.")


@dataclass(frozen=True, slots=True)
class Desk:
    executor: aa.Executor
    store: ApprovalStore

    def under(self, source: str | None) -> aa.Executor:
        """The executor that `source` names, on this desk's stores."""
        own = self.executor
        if source is None:
            return own
        loaded = load_executor(source).derive(state=own.state, approval=own.approval)
        for sink in () if loaded.sink.required else own.sink.sinks:
            loaded.add_sink(sink)
        return loaded

    async def get(self, approval_id: str) -> ApprovalRecord:
        return await record_of(self.executor, self.store, approval_id)


@asynccontextmanager
async def _opened(state: str | None, store: str | None) -> AsyncIterator[Desk]:
    if not (state or store):
        raise click.UsageError("Name the executor's file or URL with --state, or in AA_STATE.")
    for option, url in (("--state", state), ("--store", store)):
        file = (url or "://").removeprefix("sqlite:///")
        if "://" not in file and not Path(file).expanduser().is_file():  # noqa: ASYNC240
            # Opening would create it, and a mistyped path would look like an empty inbox.
            raise ConfigError(
                f"{option} names no file that exists: give the executor's file or URL"
            )
    executor = on_state(aa.Executor(aa.Registry()), state, store)
    assert isinstance(executor.approval, aa.DeferredApproval)
    try:
        yield Desk(executor, executor.approval.store)
    except (aa.AdapterError, click.ClickException):
        raise
    except Exception as error:  # a driver's message can hold the URL, and so a password
        option = "--store" if store else "--state"
        raise ConfigError(
            f"cannot use the store ({type(error).__name__}): check {option}"
        ) from error
    finally:
        for opened in (executor.approval.store, executor.state):
            close = getattr(opened, "aclose", None) or getattr(opened, "close", None)
            if close is not None and isawaitable(closing := close()):
                await closing


@contextmanager
def _audited(executor: aa.Executor, folder: str | None) -> Iterator[None]:
    if not folder:
        yield
        return
    try:
        log = import_module("agent_adapter.audit").audit(executor, folder=folder)
    except ModuleNotFoundError as error:
        raise MissingDependency.for_extra("audit", "--audit") from error
    try:
        yield
    finally:
        log.stop()


def on_store(work: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    about = "The approvals' store, if it is not the state's."

    @click.option("--store", envvar="AA_APPROVALS", show_envvar=True, help=about)
    @click.option(
        "--audit",
        envvar="AA_AUDIT",
        show_envvar=True,
        metavar="FOLDER",
        help="Write what is done to this audit log, with the key in AA_AUDIT_KEY.",
    )
    @json_option
    @wraps(work)
    def command(store: str | None, state: str | None, audit: str | None, **options: Any) -> None:
        async def run() -> int | None:
            async with _opened(state, store) as desk:
                with _audited(desk.executor, audit):
                    return await work(desk, **options)

        raise click.exceptions.Exit(aa.run_sync(run()) or 0)

    return command
