import os
import time

import agent_adapter as aa
from agent_adapter.runs import RunFolder, record


def test_a_run_past_its_days_is_deleted_unless_it_has_a_tag(shop, tmp_path):
    executor, month_ago = aa.Executor(shop.registry), time.time() - 31 * 86400
    with record(executor, folder=tmp_path, keep_days=30) as recorder:
        for run in ("old", "tagged", "new"):
            executor.run_sync("mail", {"to": "x"}, executor.context(run))
            recorder.flush()
            if run == "tagged":
                RunFolder(tmp_path).tag(run, "keep")
                for path in tmp_path.iterdir():
                    os.utime(path, (month_ago, month_ago))
    assert {run.run_id for run in RunFolder(tmp_path).refresh()} == {"tagged", "new"}
