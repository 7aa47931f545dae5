"""The activities, and a worker for them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from agent_adapter.flow import DurableFlows, RunIdentity

from ._workflow import ADVANCE, RESUME, Json, flow_workflow


def flow_activities(flows: DurableFlows) -> list[Callable[..., Any]]:
    """The two activities: a run's next superstep, and the one after a pause."""

    async def step(request: Json) -> Json:
        beating = asyncio.ensure_future(_beat(request["heartbeat_s"] / 3))
        try:
            identity = RunIdentity.model_validate(request["identity"])
            report = await flows.advance(
                request["flow"], request["run_id"], request["state"], identity
            )
        finally:
            beating.cancel()
        return report.model_dump(mode="json")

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


def flow_worker(client: Client, flows: DurableFlows, *, task_queue: str, **options: Any) -> Worker:
    """A Temporal `Worker` for `flows`. `options` go to it, with any workflows of your own."""
    workflows = [flow_workflow(), *options.pop("workflows", ())]
    activities = [*flow_activities(flows), *options.pop("activities", ())]
    return Worker(
        client, task_queue=task_queue, workflows=workflows, activities=activities, **options
    )
