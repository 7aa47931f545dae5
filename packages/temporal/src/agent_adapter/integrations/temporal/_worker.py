"""The activities, and a worker for them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from agent_adapter.authoring import checks_types
from agent_adapter.flow import DurableFlows, RunIdentity

from ._payloads import MAX_PAYLOAD_BYTES, excess
from ._workflow import ADVANCE, RESUME, Json, flow_workflow

_HINT_CHARS = 10_000


def flow_activities(
    flows: DurableFlows, *, max_payload_bytes: int = MAX_PAYLOAD_BYTES
) -> list[Callable[..., Any]]:
    """The two activities: a run's next superstep, and the one after a pause.

    Args:
        flows: What they can run.
        max_payload_bytes: The server's limit. A run whose last state is larger fails at once.
    """

    async def step(request: Json) -> Json:
        beating = asyncio.ensure_future(_beat(request["heartbeat_s"] / 3))
        try:
            identity = RunIdentity.model_validate(request["identity"])
            report = await flows.advance(
                request["flow"], request["run_id"], request["state"], identity
            )
        finally:
            beating.cancel()
        told = report.model_dump(mode="json")
        if report.pending:  # it enters the history at every poll; the approval store has it whole
            told["pending"]["hint"] = report.pending.hint[:_HINT_CHARS]
        if report.state and (
            why := await excess(told, activity.client().data_converter, max_payload_bytes)
        ):
            problem = f"is {report.status} and in the checkpoint store, but its last state {why}"
            failure = {"status": "failed", "error_kind": "state-too-large", "problem": problem}
            return told | failure | {"state": None}
        return told

    @activity.defn(name=ADVANCE)
    async def advance(request: Json) -> Json:
        return await step(request)

    @activity.defn(name=RESUME)
    async def resume(request: Json) -> Json:
        return await step(request)

    return [advance, resume]


async def _beat(seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        activity.heartbeat()


@checks_types
def flow_worker(
    client: Client,
    flows: DurableFlows,
    *,
    task_queue: str,
    max_payload_bytes: int = MAX_PAYLOAD_BYTES,
    **options: Any,
) -> Worker:
    """A Temporal `Worker` for `flows`.

    Args:
        client: Temporal's client.
        flows: What it can run.
        task_queue: Where it takes its work from.
        max_payload_bytes: The server's limit. A run whose last state is larger fails at once.
        **options: For Temporal's `Worker`, with any workflows and activities of your own.
    """
    workflows = [flow_workflow(), *options.pop("workflows", ())]
    ours = flow_activities(flows, max_payload_bytes=max_payload_bytes)
    activities = [*ours, *options.pop("activities", ())]
    return Worker(
        client, task_queue=task_queue, workflows=workflows, activities=activities, **options
    )
