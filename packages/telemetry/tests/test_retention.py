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


def test_a_run_that_never_ends_loses_its_old_days(shop, tmp_path, monkeypatch):
    executor, now = aa.Executor(shop.registry), time.time
    with record(executor, folder=tmp_path, keep_days=30, capture_content=True) as recorder:
        for days_ago in (31, 29, 0):
            monkeypatch.setattr(time, "time", lambda ago=days_ago * 86400: now() - ago)
            earlier = set(tmp_path.iterdir())
            executor.run_sync("mail", {"to": f"day-{days_ago}"}, executor.context("endless"))
            recorder.flush()
            (path,) = set(tmp_path.iterdir()) - earlier
            os.utime(path, (time.time(), time.time()))
    kept = "".join(path.read_text() for path in tmp_path.iterdir())
    assert [f"day-{number}" in kept for number in (31, 29, 0)] == [False, True, True]
    assert [run.run_id for run in RunFolder(tmp_path).refresh()] == ["endless"]
