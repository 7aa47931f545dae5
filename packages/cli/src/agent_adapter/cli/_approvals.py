"""`agent-adapter approvals`."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from inspect import isawaitable
from pathlib import Path
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.approval import ApprovalRecord, ApprovalStore, approval_context, login_name
from agent_adapter.errors import ApprovalNotFound, ConfigError

from ._output import FAILED, PENDING, json_option, json_value, say, say_json, say_table, shortened
from ._references import load_executor
from ._state import on_state, state_option

_STATES = ("pending", "in-doubt", "approved", "done", "denied", "expired")
_CHOICES = (*_STATES, "all")
_by = click.option("--by", default=login_name, help="Your name; by default, your login.")
_reason = click.option("--reason", default="", help="Kept with the decision.")
_id = click.argument("approval_id")


@click.group()
def approvals() -> None:
    """List, show, approve, deny and settle the parked calls of any store."""


@dataclass(frozen=True, slots=True)
class _Desk:
    executor: aa.Executor
    store: ApprovalStore

    def under(self, source: str | None) -> aa.Executor:
        """The executor that `source` names, on this desk's stores."""
        own = self.executor
        return (
            own
            if source is None
            else load_executor(source).derive(state=own.state, approval=own.approval)
        )

    async def get(self, approval_id: str) -> ApprovalRecord:
        try:
            return await self.store.get(approval_id)
        except ApprovalNotFound:  # a call in doubt need not have had an approval
            for record in await self.executor.in_doubt():
                if record.approval_id == approval_id:
                    return record
            raise


@asynccontextmanager
async def _opened(state: str | None, store: str | None) -> AsyncIterator[_Desk]:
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
        yield _Desk(executor, executor.approval.store)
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


def _on_store(work: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    about = "The approvals' store, if it is not the state's."

    @click.option("--store", envvar="AA_APPROVALS", show_envvar=True, help=about)
    @json_option
    @wraps(work)
    def command(store: str | None, state: str | None, **options: Any) -> None:
        async def run() -> int | None:
            async with _opened(state, store) as desk:
                return await work(desk, **options)

        raise click.exceptions.Exit(aa.run_sync(run()) or 0)

    return command


def _state(record: ApprovalRecord) -> str:
    if record.overdue or record.expired:
        return "expired"
    return "in-doubt" if record.in_doubt else "done" if record.outcome else record.status


def _facts(record: ApprovalRecord) -> dict[str, Any]:
    request, decision = record.request, record.decision
    created = datetime.fromtimestamp(request.created_at, UTC).isoformat(timespec="seconds")
    return {
        "approval_id": request.approval_id,
        "state": _state(record),
        "tool": request.tool,
        "arguments": request.shown_arguments,
        "hint": request.hint,
        "caller": request.caller.user_id or request.caller.principal_id,
        "run_id": request.run_id,
        "created_at": created,
        "decided_by": decision and decision.decided_by,
        "reason": decision and decision.reason,
        "edited": decision is not None and decision.edited_args is not None,
    }


def _store_or_statuses(
    ctx: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> str | None:
    """`--state` has always taken the states to list, too."""
    ctx.params["also"] = [name for name in given if name in _CHOICES]
    stores = [name for name in given if name not in _CHOICES]
    return stores[-1] if stores else os.environ.get("AA_STATE")


@approvals.command("list")
@click.option(
    "--state",
    multiple=True,
    callback=_store_or_statuses,
    metavar="FILE|URL",
    help="The executor's state store; by default, AA_STATE.",
)
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(_CHOICES),
    help="List these instead; it can be repeated.",
)
@_on_store
async def list_calls(
    desk: _Desk, statuses: tuple[str, ...], also: list[str], as_json: bool
) -> None:
    """List the calls that wait for a decision, and those in doubt."""
    states = [*statuses, *also]
    stored = await desk.store.list(None if states else "pending")
    records = {r.approval_id: r for r in (*stored, *await desk.executor.in_doubt())}.values()
    wanted = _STATES if "all" in states else states or _STATES[:2]
    found = [_facts(record) for record in records if _state(record) in wanted]
    if as_json:
        say_json(found)
    elif not found:
        say("Nothing is waiting. `--status all` lists every call in the store.")
    else:
        columns = ("approval_id", "state", "created_at", "caller", "tool")
        rows = (
            [*(facts[key] or "-" for key in columns), shortened(json.dumps(facts["arguments"]), 60)]
            for facts in found
        )
        say_table(["ID", "STATE", "SINCE", "CALLER", "TOOL", "ARGUMENTS"], rows)


@approvals.command()
@_id
@state_option
@_on_store
async def show(desk: _Desk, approval_id: str, as_json: bool) -> None:
    """Show a call in full, and how similar ones were decided."""
    record = await desk.get(approval_id)
    facts, similar = _facts(record), approval_context(record.request, await desk.store.list())
    if as_json:
        return say_json(facts | {"similar": similar})
    facts["similar"] = f"{similar.approved} approved, {similar.denied} denied"
    facts["arguments"] = json.dumps(facts["arguments"], ensure_ascii=False)
    return say_table(["FIELD", "VALUE"], (pair for pair in facts.items() if pair[1]))


def _report(record: ApprovalRecord, as_json: bool, message: str) -> None:
    if as_json:
        say_json(_facts(record))
    else:
        say(f"{record.approval_id} ({record.request.tool}) {message}")


@approvals.command()
@_id
@click.option("--edit", metavar="JSON", help="The arguments to change; it needs --executor.")
@click.option("--executor", "source", metavar="MODULE:NAME", help="Its executor or registry.")
@click.option("--run", is_flag=True, help="Run the call here and now; it needs --executor.")
@_by
@click.option("--group", multiple=True, help="A group of yours, for a call that needs one.")
@_reason
@state_option
@_on_store
async def approve(
    desk: _Desk,
    approval_id: str,
    edit: str | None,
    source: str | None,
    run: bool,
    by: str,
    group: tuple[str, ...],
    reason: str,
    as_json: bool,
) -> int:
    """Approve a call. It runs when its worker, or its caller, comes back to it."""
    if (edit or run) and source is None:
        raise click.UsageError("--edit and --run need the tool: name it with --executor.")
    request, executor = (await desk.store.get(approval_id)).request, desk.under(source)
    edited = None if edit is None else request.arguments | json_value("--edit", edit)
    decision = aa.Decision(
        approved=True, edited_args=edited, reason=reason, decided_by=by, groups=group
    )
    if not run:
        _report(await executor.decide(approval_id, decision), as_json, "is approved.")
        return 0
    result = await executor.resume(approval_id, decision)
    if as_json:
        outcome = {"status": result.status, "value": result.value, "error": result.error}
        say_json(outcome | ({} if result.edited is None else {"edited_args": result.edited}))
    else:
        say(f"{result.status}: {result.text}")
    return {"ok": 0, "pending": PENDING}.get(result.status, FAILED)


@approvals.command()
@_id
@_by
@_reason
@state_option
@_on_store
async def deny(desk: _Desk, approval_id: str, by: str, reason: str, as_json: bool) -> None:
    """Deny a call, or take back an approval whose call has not started."""
    if not await desk.executor.withdraw(approval_id, reason=reason, decided_by=by):
        await desk.executor.decide(
            approval_id, aa.Decision(approved=False, reason=reason, decided_by=by)
        )
    _report(await desk.get(approval_id), as_json, "is denied.")


@approvals.command()
@_id
@click.option("--value", metavar="JSON", help="It worked, and gave this.")
@click.option("--error", metavar="TEXT", help="It failed, and the model is told this.")
@click.option("--rerun", is_flag=True, help="It had no effect, and may run again.")
@_by
@state_option
@_on_store
async def settle(
    desk: _Desk,
    approval_id: str,
    value: str | None,
    error: str | None,
    rerun: bool,
    by: str,
    as_json: bool,
) -> None:
    """Say what became of a call in doubt. Check first that it is not still running."""
    if sum((value is not None, error is not None, rerun)) != 1:
        raise click.UsageError("Give exactly one of --value, --error and --rerun.")
    given = ... if value is None else json_value("--value", value, is_object=False)
    record = await desk.executor.settle(
        approval_id, value=given, error=error, rerun=rerun, decided_by=by
    )
    _report(record, as_json, "may run again." if rerun else "is settled.")
