"""Starting, waking and following runs."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from agent_adapter.authoring import checks_types, require_amount
from agent_adapter.errors import ConfigError, FlowError
from agent_adapter.flow import (
    ApprovalNotice,
    FlowStepReport,
    PendingApproval,
    RunIdentity,
    portable_state,
)

from ._payloads import MAX_PAYLOAD_BYTES, excess
from ._workflow import NOTIFY, PENDING, WORKFLOW

_ASK_AGAIN_S = 0.2
_LONGEST_S = 100 * 365 * 86400


@checks_types
async def start_flow(
    client: Client,
    flow: str,
    state: BaseModel | Mapping[str, Any],
    *,
    run_id: str,
    task_queue: str,
    identity: RunIdentity | None = None,
    step_timeout_s: float = 3600.0,
    heartbeat_s: float = 30.0,
    poll_s: float = 300.0,
    max_payload_bytes: int = MAX_PAYLOAD_BYTES,
    **options: Any,
) -> WorkflowHandle[Any, Any]:
    """Start a run of the flow named `flow`.

    Args:
        client: Temporal's client.
        flow: The name of one of the worker's flows.
        state: The first state, which does go into Temporal's history.
        run_id: Also the workflow's id, after the caller if there is one.
        task_queue: The worker's.
        identity: Who the run acts for.
        step_timeout_s: The longest that a superstep may take.
        heartbeat_s: How soon another worker takes the step of one that died.
        poll_s: How often a paused run looks for its decision without being notified.
        max_payload_bytes: The server's limit.
        **options: For `Client.start_workflow`.

    Raises:
        ConfigError: The first state is not JSON, holds a secret, or is too large; or a time
            is not a positive number.
    """
    who = identity or RunIdentity()
    request = {
        "flow": flow,
        "run_id": run_id,
        "state": portable_state(state),
        "identity": who.model_dump(),
        # Checked here, since Temporal retries a workflow that they break without end.
        "step_timeout_s": _seconds("step_timeout_s", step_timeout_s),
        "heartbeat_s": _seconds("heartbeat_s", heartbeat_s),
        "poll_s": _seconds("poll_s", poll_s),
    }
    if why := await excess(request, client.data_converter, max_payload_bytes):
        raise ConfigError(f"the first state of run {run_id!r} {why}")
    workflow_id = who.workflow_id(run_id)
    return await client.start_workflow(
        WORKFLOW, request, id=workflow_id, task_queue=task_queue, **options
    )


def _seconds(name: str, value: float) -> float:
    """A far longer time fits no timer of Temporal's, and means the same."""
    return min(require_amount(name, value), _LONGEST_S)


@checks_types
async def notify(handle: WorkflowHandle[Any, Any], approval_id: str, *, wait: bool = True) -> None:
    """Wake a run after deciding in the approval store; with `wait`, until it has looked there.

    Args:
        handle: What `start_flow` gave.
        approval_id: The id of the request for approval.
        wait: Whether to return only once the run has looked in the store.
    """
    notice = ApprovalNotice(approval_id=approval_id).model_dump()
    try:
        await (_update(handle, notice) if wait else handle.signal(NOTIFY, notice))
    except RPCError as error:
        # It may have found the decision by itself, and ended.
        if error.status != RPCStatusCode.NOT_FOUND or (await handle.describe()).close_time is None:
            raise


async def _update(handle: WorkflowHandle[Any, Any], notice: dict[str, Any]) -> None:
    while True:
        try:
            await handle.execute_update(NOTIFY, notice)
            return
        except RPCError as error:
            # A workflow takes ten updates at a time, and they all wait for the step in progress.
            if error.status != RPCStatusCode.RESOURCE_EXHAUSTED:
                raise
        await asyncio.sleep(_ASK_AGAIN_S)


@checks_types
async def pending(handle: WorkflowHandle[Any, Any]) -> PendingApproval | None:
    """What the run waits for, or None.

    Args:
        handle: What `start_flow` gave.
    """
    found = await handle.query(PENDING)
    return None if found is None else PendingApproval.model_validate(found)


@checks_types
async def result(handle: WorkflowHandle[Any, Any]) -> FlowStepReport:
    """Wait until the run is done or denied; one that failed is a `FlowError`.

    Args:
        handle: What `start_flow` gave.

    Raises:
        FlowError: The run failed.
    """
    try:
        return FlowStepReport.model_validate(await handle.result())
    except WorkflowFailureError as error:
        if not isinstance(error.cause, ApplicationError):
            raise
        raise FlowError(f"{error.cause.message} ({error.cause.type})") from error
