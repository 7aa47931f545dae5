"""A flow's run as a DBOS workflow, with a step for each superstep."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dbos import DBOS, SetWorkflowID, WorkflowHandleAsync
from dbos import error as dbos_error
from pydantic import BaseModel

from agent_adapter import AdapterError
from agent_adapter.authoring import checks_types, require_amount, require_count
from agent_adapter.errors import FlowError
from agent_adapter.flow import (
    ApprovalNotice,
    DurableFlows,
    FlowStepReport,
    PendingApproval,
    RunIdentity,
    portable_state,
)

from ._deploys import adopt_from_launch_on, is_successor, workflows_of

WORKFLOW = "agent_adapter.flow"
ADVANCE = "agent_adapter.flow.advance"
RESUME = "agent_adapter.flow.resume"
NOTIFY_TOPIC = "agent_adapter.notify"
PENDING_EVENT = "agent_adapter.pending"
Json = dict[str, Any]


class StepRetry(AdapterError):
    """A store failed during a step, which DBOS then runs again."""

    retryable = True


@checks_types
class DbosFlows:
    """Registers the workflow and its steps. Make one in each process, before `DBOS.launch()`.

    Args:
        flows: What it can run.
        max_attempts: How often a step is tried while a store is down, before a longer wait.
        interval_s: The first wait between those attempts.
        poll_s: How often a paused run looks for its decision without being notified, and how
            often the latest application version looks for runs that other versions left.
    """

    def __init__(
        self,
        flows: DurableFlows,
        *,
        max_attempts: int = 5,
        interval_s: float = 1.0,
        poll_s: float = 300.0,
    ) -> None:
        require_count("max_attempts", max_attempts)
        require_amount("interval_s", interval_s, allow_zero=True)
        require_amount("poll_s", poll_s)

        def step(name: str) -> Any:
            @DBOS.step(
                name=name,
                retries_allowed=True,
                max_attempts=max_attempts,
                interval_seconds=interval_s,
            )
            async def advance(request: Json) -> Json:
                identity = RunIdentity.model_validate(request["identity"])
                try:
                    report = await flows.advance(
                        request["flow"],
                        request["run_id"],
                        request["state"],
                        identity,
                        only_if_free=request.get("only_if_free", False),
                    )
                except AdapterError as error:
                    raise StepRetry(str(error)) from None
                return report.model_dump(mode="json")

            async def patiently(request: Json) -> Json:
                while True:
                    try:
                        return await advance(request)
                    except (
                        dbos_error.DBOSMaxStepRetriesExceeded
                    ):  # a long outage must not end the run
                        await DBOS.sleep_async(interval_s * 2**max_attempts)

            return patiently

        advance, resume = step(ADVANCE), step(RESUME)

        # DBOS would give a run up after 100 restarts, which one that waits for weeks can see.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        async def run(request: Json) -> Json:
            # The other version's worker may still be in the middle of a step.
            takes_over = is_successor(DBOS.workflow_id)
            report: Json = await advance(request | {"only_if_free": takes_over})
            request = request | {"state": None}
            told: Json | None = {} if takes_over else None
            while True:
                if report["pending"] != told:
                    await DBOS.set_event_async(PENDING_EVENT, told := report["pending"])
                if report["status"] == "running":
                    report = await advance(request)
                elif report["status"] == "paused":
                    await DBOS.recv_async(NOTIFY_TOPIC, timeout_seconds=poll_s)
                    report = await resume(request)
                elif report["status"] == "failed":
                    cause = f"{report['error_kind']}); the worker's log has the cause"
                    raise FlowError(
                        f"run {report['run_id']!r} failed ({cause}", flow=report["flow"]
                    )
                else:
                    return report

        self._run = run
        adopt_from_launch_on(WORKFLOW, poll_s)

    async def start(
        self,
        flow: str,
        state: BaseModel | Mapping[str, Any],
        *,
        run_id: str,
        identity: RunIdentity | None = None,
    ) -> WorkflowHandleAsync[Json]:
        """Start a run of the flow named `flow`; starting it again only gives its handle.

        Args:
            flow: The flow's name.
            state: The first state.
            run_id: The id of the run.
            identity: Who the run acts for.
        """
        request = {
            "flow": flow,
            "run_id": run_id,
            "state": portable_state(state),
            "identity": (identity or RunIdentity()).model_dump(),
        }
        with SetWorkflowID((await _workflows(run_id, identity))[0]):
            return await DBOS.start_workflow_async(self._run, request)

    async def notify(
        self, run_id: str, approval_id: str, *, identity: RunIdentity | None = None
    ) -> None:
        """Wake a run after deciding in the approval store.

        Args:
            run_id: The id of the run.
            approval_id: The id of the request for approval.
            identity: Who the run acts for.
        """
        notice = ApprovalNotice(approval_id=approval_id).model_dump()
        await DBOS.send_async((await _workflows(run_id, identity))[0], notice, NOTIFY_TOPIC)

    async def pending(
        self, run_id: str, *, identity: RunIdentity | None = None, timeout_s: float = 0.0
    ) -> PendingApproval | None:
        """What the run waits for, or None; it waits `timeout_s` for the run's first pause.

        Args:
            run_id: The id of the run.
            identity: Who the run acts for.
            timeout_s: How many seconds to wait for the run's first pause.
        """
        *successors, first = await _workflows(run_id, identity)
        for workflow_id in successors:  # until one has taken a step, the one before it knows
            if PENDING_EVENT in (events := await DBOS.get_all_events_async(workflow_id)):
                found = events[PENDING_EVENT]
                break
        else:
            found = await DBOS.get_event_async(first, PENDING_EVENT, timeout_s)
        return None if found is None else PendingApproval.model_validate(found)

    async def result(self, run_id: str, *, identity: RunIdentity | None = None) -> FlowStepReport:
        """Wait until the run is done or denied; one that failed is a `FlowError`.

        Args:
            run_id: The id of the run.
            identity: Who the run acts for.
        """
        handle: WorkflowHandleAsync[Json]
        while True:
            newest = (await _workflows(run_id, identity))[0]
            handle = await DBOS.retrieve_workflow_async(newest)
            try:
                report = await handle.get_result(polling_interval_sec=0.1)
            except dbos_error.DBOSAwaitedWorkflowCancelledError:
                if (await _workflows(run_id, identity))[0] == newest:  # and not taken over
                    raise
            else:
                return FlowStepReport.model_validate(report)


async def _workflows(run_id: str, identity: RunIdentity | None) -> list[str]:
    return await workflows_of((identity or RunIdentity()).workflow_id(run_id))
