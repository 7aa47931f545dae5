"""`agent-adapter approvals`."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import wraps
from inspect import isawaitable
from pathlib import Path
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.approval import ApprovalRecord, ApprovalStore, approval_context, login_name
from agent_adapter.errors import ConfigError

from ._output import FAILED, PENDING, json_option, json_value, say, say_json, say_table, shortened
from ._references import load_executor

_STATES = ("pending", "in-doubt", "approved", "done", "denied", "expired")
_by = click.option("--by", default=login_name, help="Your name; by default, your login.")
_reason = click.option("--reason", default="", help="Kept with the decision.")
_id = click.argument("approval_id")


@click.group()
def approvals() -> None:
    """List, show, approve, deny and settle the parked calls of any store."""


@asynccontextmanager
async def _opened(url: str) -> AsyncIterator[ApprovalStore]:
    file = url.removeprefix("sqlite:///")
    if "://" not in file and not Path(file).expanduser().is_file():  # noqa: ASYNC240
        # Opening would create it, and a mistyped path would look like an empty inbox.
        raise ConfigError("--store names no file that exists: give the executor's file or URL")
    store = aa.open_store(url, "approvals")
    try:
        yield store
    except (aa.AdapterError, click.ClickException):
        raise
    except Exception as error:  # a driver's message can hold the URL, and so a password
        raise ConfigError(
            f"cannot use the store ({type(error).__name__}): check --store"
        ) from error
    finally:
        close = getattr(store, "aclose", None) or getattr(store, "close", None)
        if close is not None and isawaitable(closing := close()):
            await closing


def _on_store(work: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    about = "A SQLite file, or a URL such as redis://host or postgresql://host/db."

    @click.option("--store", envvar="AA_APPROVALS", show_envvar=True, required=True, help=about)
    @json_option
    @wraps(work)
    def command(store: str, **options: Any) -> None:
        async def run() -> int | None:
            async with _opened(store) as opened:
                return await work(opened, **options)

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


@approvals.command("list")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice([*_STATES, "all"]),
    help="List these instead; it can be repeated.",
)
@_on_store
async def list_calls(store: ApprovalStore, states: tuple[str, ...], as_json: bool) -> None:
    """List the calls that wait for a decision, and those in doubt."""
    records = (
        await store.list() if states else [*await store.list("pending"), *await store.in_doubt()]
    )
    wanted = _STATES if "all" in states else states or _STATES[:2]
    found = [_facts(record) for record in records if _state(record) in wanted]
    if as_json:
        say_json(found)
    elif not found:
        say("Nothing is waiting. `--state all` lists every call in the store.")
    else:
        columns = ("approval_id", "state", "created_at", "caller", "tool")
        rows = (
            [*(facts[key] or "-" for key in columns), shortened(json.dumps(facts["arguments"]), 60)]
            for facts in found
        )
        say_table(["ID", "STATE", "SINCE", "CALLER", "TOOL", "ARGUMENTS"], rows)


@approvals.command()
@_id
@_on_store
async def show(store: ApprovalStore, approval_id: str, as_json: bool) -> None:
    """Show a call in full, and how similar ones were decided."""
    record = await store.get(approval_id)
    facts, similar = _facts(record), approval_context(record.request, await store.list())
    if as_json:
        return say_json(facts | {"similar": similar})
    facts["similar"] = f"{similar.approved} approved, {similar.denied} denied"
    facts["arguments"] = json.dumps(facts["arguments"], ensure_ascii=False)
    return say_table(["FIELD", "VALUE"], (pair for pair in facts.items() if pair[1]))


def _desk(store: ApprovalStore, source: str | None = None) -> aa.Executor:
    executor = aa.Executor(aa.Registry()) if source is None else load_executor(source)
    return executor.derive(approval=aa.DeferredApproval(store))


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
@_reason
@_on_store
async def approve(
    store: ApprovalStore,
    approval_id: str,
    edit: str | None,
    source: str | None,
    run: bool,
    by: str,
    reason: str,
    as_json: bool,
) -> int:
    """Approve a call. It runs when its worker, or its caller, comes back to it."""
    if (edit or run) and source is None:
        raise click.UsageError("--edit and --run need the tool: name it with --executor.")
    request, desk = (await store.get(approval_id)).request, _desk(store, source)
    edited = None if edit is None else request.arguments | json_value("--edit", edit)
    decision = aa.Decision(approved=True, edited_args=edited, reason=reason, decided_by=by)
    if not run:
        _report(await desk.decide(approval_id, decision), as_json, "is approved.")
        return 0
    result = await desk.resume(approval_id, decision)
    if as_json:
        say_json({"status": result.status, "value": result.value, "error": result.error})
    else:
        say(f"{result.status}: {result.text}")
    return {"ok": 0, "pending": PENDING}.get(result.status, FAILED)


@approvals.command()
@_id
@_by
@_reason
@_on_store
async def deny(store: ApprovalStore, approval_id: str, by: str, reason: str, as_json: bool) -> None:
    """Deny a call, or take back an approval whose call has not started."""
    desk = _desk(store)
    if not await desk.withdraw(approval_id, reason=reason, decided_by=by):
        await desk.decide(approval_id, aa.Decision(approved=False, reason=reason, decided_by=by))
    _report(await store.get(approval_id), as_json, "is denied.")


@approvals.command()
@_id
@click.option("--value", metavar="JSON", help="It worked, and gave this.")
@click.option("--error", metavar="TEXT", help="It failed, and the model is told this.")
@click.option("--rerun", is_flag=True, help="It had no effect, and may run again.")
@_by
@_on_store
async def settle(
    store: ApprovalStore,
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
    record = await _desk(store).settle(
        approval_id, value=given, error=error, rerun=rerun, decided_by=by
    )
    _report(record, as_json, "may run again." if rerun else "is settled.")
