"""The workflow. It does no I/O, and holds no state of the flow: only where the run stands."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

WORKFLOW = "agent_adapter.flow"
ADVANCE = "agent_adapter.flow.advance"
RESUME = "agent_adapter.flow.resume"
NOTIFY = "notify"
PENDING = "pending"
Json = dict[str, Any]


class FlowWorkflow:
    """Drives one run to its end, a superstep for each activity."""

    def __init__(self) -> None:
        self._waits_for: Json | None = None
        self._notices = 0
        self._checked = 0
        self._is_ending = False

    async def run(self, request: Json) -> Json:
        """The last report of the run that `request` names.

        Args:
            request: What `start_flow` sent.

        Raises:
            ApplicationError: The run failed.
        """
        activity = RESUME if request.get("paused") else ADVANCE
        self._waits_for = request.get("pending")
        while True:
            notices = self._notices
            report = await self._step(activity, request)
            request = request | {"state": None}
            self._waits_for, self._checked = report["pending"], notices
            if report["status"] not in ("running", "paused"):
                break
            activity = ADVANCE if report["status"] == "running" else RESUME
            if activity == RESUME:
                with suppress(TimeoutError):  # a notice may never come, so it also looks by itself
                    await workflow.wait_condition(
                        lambda: self._notices > self._checked, timeout=request["poll_s"]
                    )
            if workflow.info().is_continue_as_new_suggested():
                await self._answer_callers()
                workflow.continue_as_new(
                    request | {"paused": activity == RESUME, "pending": self._waits_for}
                )
        await self._answer_callers()
        if report["status"] == "failed":
            problem = report.get("problem", "failed; the worker's log has the cause")
            message = f"run {report['run_id']!r} {problem}"
            raise ApplicationError(message, type=report["error_kind"], non_retryable=True)
        return report

    def notify(self, notice: Json) -> None:
        """Have the run look in the approval store.

        Args:
            notice: An `ApprovalNotice` as JSON data.
        """
        self._notices += 1

    async def notify_and_wait(self, notice: Json) -> None:
        """`notify`, returning once the run has looked.

        Args:
            notice: An `ApprovalNotice` as JSON data.
        """
        self.notify(notice)
        number = self._notices
        await workflow.wait_condition(lambda: self._checked >= number or self._is_ending)

    def pending(self) -> Json | None:
        """What the run waits for."""
        return self._waits_for

    async def _step(self, activity: str, request: Json) -> Json:
        report: Json = await workflow.execute_activity(
            activity,
            request,
            start_to_close_timeout=timedelta(seconds=request["step_timeout_s"]),
            heartbeat_timeout=timedelta(seconds=request["heartbeat_s"]),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=1)),
        )
        return report

    async def _answer_callers(self) -> None:
        self._is_ending = True
        await workflow.wait_condition(workflow.all_handlers_finished)


# Not sandboxed: it is deterministic, and the sandbox would import the product for each run.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class _Registered(FlowWorkflow):
    @workflow.run
    async def run(self, request: Json) -> Json:
        return await super().run(request)

    @workflow.signal(name=NOTIFY)
    def notify(self, notice: Json) -> None:
        super().notify(notice)

    @workflow.update(name=NOTIFY)
    async def on_update(self, notice: Json) -> None:
        await self.notify_and_wait(notice)

    @workflow.query(name=PENDING)
    def pending(self) -> Json | None:
        return super().pending()


def flow_workflow() -> type[FlowWorkflow]:
    """`FlowWorkflow` with Temporal's decorators, for a worker or a replayer of your own."""
    return _Registered
