"""The second process of a scenario, which shares only a folder with the first."""

from __future__ import annotations

import runpy
import sys
from contextlib import suppress
from pathlib import Path

from agent_adapter import ApprovalPending, DeferredApproval, Executor

from ._shop import Shop
from ._stage import Stage, caller


def main(task: str, argument: str, folder: str, url: str, file: str, driver: str) -> None:
    port = DeferredApproval.sqlite(Path(folder, "approvals.db"))
    if task == "resume":
        executor = Executor(Shop(Path(folder)).registry(), approval=port)
        assert executor.resume_sync(argument, True).ok
    else:
        stage = Stage(runpy.run_path(file)[driver](), Path(folder), url)
        with suppress(ApprovalPending):
            stage.converse(**stage.approving(port), ctx=caller(argument))


if __name__ == "__main__":
    main(*sys.argv[1:])
