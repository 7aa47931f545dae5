"""The grants that a reviewer can make along with an approval."""

from __future__ import annotations

from typing import Any

from agent_adapter import Executor, Principal
from agent_adapter.approval import ApprovalRecord, Grant, Grants, StateApprovalStore
from agent_adapter.authoring import to_jsonable
from agent_adapter.errors import Forbidden
from agent_adapter.integrations.base.serving import RequestInvalid

from ._bodies import GrantBody
from ._exact import legible


def grants_of(executor: Executor) -> Grants | None:
    has_state = isinstance(getattr(executor.approval, "store", None), StateApprovalStore)
    return Grants(executor) if has_state else None


def on_offer(executor: Executor, record: ApprovalRecord, *, is_bounded: bool) -> list[str]:
    """A host that bounds a reviewer's authority cannot be asked about calls yet to be made."""
    request = record.request
    is_for_one = sum(rule.count for rule in request.approvers) <= 1
    if grants_of(executor) is None or request.kind != "tool" or not is_for_one:
        return []
    return ["like", "up_to"] if is_bounded else ["like", "up_to", "any_of", "run"]


def require_offered(wanted: GrantBody, offered: list[str], arguments: dict[str, Any]) -> None:
    """Before the approval is stored, so that a bad grant leaves the request open."""
    used = {wanted.covers, *(name for name in ("any_of", "up_to") if getattr(wanted, name))}
    if beyond := sorted(used.difference(offered)):
        raise Forbidden(f"you cannot make a grant with {beyond[0]!r} from this call, which waits")
    if not {*wanted.any_of, *wanted.up_to} <= arguments.keys():
        raise RequestInvalid(("grant", "any_of and up_to name arguments of the call"))
    if not {*wanted.up_to} <= {*numbers_in(arguments)}:
        raise RequestInvalid(("grant.up_to", "it names arguments that are numbers"))


def numbers_in(arguments: dict[str, Any]) -> list[str]:
    return [name for name, value in arguments.items() if type(value) in (int, float)]


async def make(executor: Executor, approval_id: str, by: Principal, wanted: GrantBody) -> Grant:
    if wanted.covers == "run":
        return await Grants(executor).for_run(approval_id, by=by)
    return await Grants(executor).for_calls_like(
        approval_id, by=by, for_s=wanted.for_s, any_of=wanted.any_of, up_to=wanted.up_to
    )


def grant_view(grant: Grant) -> dict[str, Any]:
    terms = [
        f"{name} = {legible(value, indent=None)}" for name, value in (grant.same or {}).items()
    ]
    terms += [f"{name} up to {most}" for name, most in grant.up_to.items()]
    terms += [f"any {name}" for name in grant.any_of]
    covers = f"every call in the run {grant.run_id}" if grant.same is None else ", ".join(terms)
    return dict(to_jsonable(grant.model_dump(exclude={"owner", "groups"}) | {"terms": covers}))
