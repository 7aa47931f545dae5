"""`agent-adapter approvals`."""

from __future__ import annotations

import json
import os
from datetime import UTC, datetime
from typing import Any

import click

import agent_adapter as aa
from agent_adapter.approval import ApprovalRecord, approval_context
from agent_adapter.errors import ApprovalNotFound

from ._desk import Desk, by_option, on_store
from ._journalled import journalled
from ._output import FAILED, PENDING, json_value, say, say_json, say_table, shortened
from ._state import state_option

_STATES = ("pending", "in-doubt", "approved", "done", "denied", "expired")
_CHOICES = (*_STATES, "all")
_reason = click.option("--reason", default="", help="Kept with the decision.")
_id = click.argument("approval_id")


@click.group()
def approvals() -> None:
    """List, show, approve, deny and settle the parked calls of any store."""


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
        "caller": request.caller.user_id or request.caller.principal_id or request.caller.owner,
        "run_id": request.run_id,
        "call_id": request.call_id,
        "created_at": created if request.created_at else None,
        "decided_by": decision and decision.decided_by,
        "reason": decision and decision.reason,
        "edited": decision is not None and decision.edited_args is not None,
        "revision": request.revision,
        "needs": [] if decision else list(map(str, record.still_needs)),
        "approved_by": [vote.decided_by for vote in record.votes],
        "question": request.question and request.question.model_dump(),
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
@on_store
async def list_calls(desk: Desk, statuses: tuple[str, ...], also: list[str], as_json: bool) -> None:
    """List the calls that wait for a decision, and those in doubt."""
    states = [*statuses, *also]
    stored = await desk.store.list(None if states else "pending")
    records = {r.approval_id: r for r in (*stored, *await desk.executor.in_doubt())}.values()
    wanted = _STATES if "all" in states else states or _STATES[:2]
    found = [_facts(record) for record in records if _state(record) in wanted]
    found += map(_facts, await journalled(desk) if "in-doubt" in wanted else ())
    if as_json:
        say_json(found)
    elif not found:
        say("Nothing is waiting. `--status all` lists every call in the store.")
    else:
        rows = (
            [
                facts["approval_id"] or facts["call_id"],
                *(facts[key] or "-" for key in ("state", "created_at", "caller", "tool")),
                shortened(json.dumps(facts["arguments"]), 60),
            ]
            for facts in found
        )
        say_table(["ID", "STATE", "SINCE", "CALLER", "TOOL", "ARGUMENTS"], rows)


async def _named(desk: Desk, id: str) -> ApprovalRecord:
    """A call that has no approval id goes by its call id."""
    try:
        return await desk.get(id)
    except ApprovalNotFound:
        found = [record for record in await journalled(desk) if record.request.call_id == id]
        if len(found) > 1:
            raise click.UsageError(
                "Several runs have a call with this id: `list --json` shows each in full."
            ) from None
        if found:
            return found[0]
        raise


@approvals.command()
@_id
@state_option
@on_store
async def show(desk: Desk, approval_id: str, as_json: bool) -> None:
    """Show a call in full, and how similar ones were decided."""
    record = await _named(desk, approval_id)
    facts, similar = _facts(record), approval_context(record.request, await desk.store.list())
    if as_json:
        return say_json(facts | {"similar": similar})
    facts["similar"] = f"{similar.approved} approved, {similar.denied} denied"
    facts |= {name: ", ".join(facts[name]) for name in ("needs", "approved_by")}
    facts["question"] = facts["question"] and json.dumps(facts["question"], ensure_ascii=False)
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
@by_option
@click.option("--group", multiple=True, help="A group of yours, for a call that needs one.")
@click.option("--revision", default=0, help="That of `show`, if another approver has edited it.")
@_reason
@state_option
@on_store
async def approve(
    desk: Desk,
    approval_id: str,
    edit: str | None,
    source: str | None,
    run: bool,
    by: str,
    group: tuple[str, ...],
    revision: int,
    reason: str,
    as_json: bool,
) -> int:
    """Approve a call. It runs when its worker, or its caller, comes back to it."""
    if (edit or run) and source is None:
        raise click.UsageError("--edit and --run need the tool: name it with --executor.")
    record, executor = await desk.store.get(approval_id), desk.under(source)
    request = record.request
    edited = None if edit is None else request.current_arguments | json_value("--edit", edit)
    decision = aa.Decision(
        approved=True, edited_args=edited, reason=reason, decided_by=by, groups=group, seen=revision
    )
    if revision != request.revision and record.decision is None:
        raise click.UsageError(
            f"This call is at revision {request.revision}: `show` it, and give --revision."
        )
    if not run:
        record = await executor.decide(approval_id, decision)
        needs = " and ".join(map(str, record.still_needs))
        _report(
            record,
            as_json,
            "is approved." if record.decision else f"has your vote. It needs {needs}.",
        )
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
@click.argument("value", metavar="JSON")
@by_option
@state_option
@on_store
async def answer(desk: Desk, approval_id: str, value: str, by: str, as_json: bool) -> None:
    """Answer a tool's question."""
    if (await desk.store.get(approval_id)).request.question is None:
        raise click.UsageError("This request is no question: approve or deny it.")
    decision = aa.Decision(approved=True, answer=json_value("JSON", value, is_object=False))
    _report(
        await desk.executor.decide(approval_id, decision, decided_by=by), as_json, "is answered."
    )


@approvals.command()
@_id
@by_option
@_reason
@state_option
@on_store
async def deny(desk: Desk, approval_id: str, by: str, reason: str, as_json: bool) -> None:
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
@by_option
@state_option
@on_store
async def settle(
    desk: Desk,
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
    try:
        record = await desk.executor.settle(
            approval_id, value=given, error=error, rerun=rerun, decided_by=by
        )
    except ApprovalNotFound:
        raise click.ClickException((await _named(desk, approval_id)).request.hint) from None
    _report(record, as_json, "may run again." if rerun else "is settled.")
