"""Runs that outlive a deploy.

DBOS recovers only the workflows of the application's current version. A run itself is in the
checkpoint store, so a fork of its workflow can carry it on: `ID@1` follows `ID`, and so on.
"""

from __future__ import annotations

import logging
import threading
import time

from dbos import DBOS, SetWorkflowID
from dbos import error as dbos_error

from agent_adapter.authoring import log_failure

_log = logging.getLogger("agent_adapter.dbos")
_UNFINISHED = ["PENDING", "ENQUEUED", "DELAYED", "SUSPENDED"]
_MARK = "@"  # which `RunIdentity.workflow_id` never leaves in an id


def is_successor(workflow_id: str | None) -> bool:
    return _MARK in (workflow_id or "")


async def workflows_of(first_id: str) -> list[str]:
    """The ids of a run's workflows, the newest first."""
    ids = [first_id]
    while await DBOS.get_workflow_status_async(following := _successor(ids[0])) is not None:
        ids.insert(0, following)
    return ids


def adopt_from_launch_on(workflow: str, every_s: float) -> None:
    """Take over the runs of other versions at launch, and later while this is the latest."""
    threading.Thread(
        target=_keep_adopting, args=(workflow, every_s), name="agent-adapter-dbos", daemon=True
    ).start()


def _keep_adopting(workflow: str, every_s: float) -> None:
    has_adopted = False
    while True:
        try:
            latest = DBOS.get_latest_application_version()["version_name"]
            if not has_adopted or latest == DBOS.application_version:
                _adopt(workflow)
            has_adopted = True
        except dbos_error.DBOSException:  # it is not launched, and has no public hook for that
            pass
        except Exception as error:
            log_failure(_log, "taking over the runs of other application versions", error)
            time.sleep(min(every_s, 5))
        time.sleep(every_s if has_adopted else 0.25)


def _adopt(workflow: str) -> None:
    unfinished = DBOS.list_workflows(
        name=workflow, status=_UNFINISHED, load_input=False, load_output=False
    )
    for each in unfinished:
        if each.app_version in (None, DBOS.application_version):
            continue
        following = _successor(each.workflow_id)
        try:
            with SetWorkflowID(following):
                DBOS.fork_workflow(
                    each.workflow_id, 0, application_version=DBOS.application_version
                )
        except Exception:
            if DBOS.get_workflow_status(following) is None:  # else another worker was first
                raise
        DBOS.cancel_workflow(each.workflow_id)


def _successor(workflow_id: str) -> str:
    first_id, _, number = workflow_id.partition(_MARK)
    return f"{first_id}{_MARK}{int(number or 0) + 1}"
