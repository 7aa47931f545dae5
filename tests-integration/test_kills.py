import json
import sys
from pathlib import Path

import pytest

from agent_adapter.testing.services import postgres_server, redis_server

DRIVER = Path(__file__).with_name("kill_driver.py")


@pytest.fixture(params=["sqlite", "redis", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/runs.db"
    else:
        with {"redis": redis_server, "postgres": postgres_server}[request.param]() as server:
            yield server.url


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("workload", "effects"),
    [
        ("flow", ["a", "b", "close", "first", "open", "pay"]),
        ("loop", ["a", "close", "first", "pay"]),
    ],
)
def test_a_kill_at_any_write_repeats_no_effect_and_loses_no_state(
    workload, effects, url, run, tmp_path
):
    printed = run(sys.executable, DRIVER, workload, url, tmp_path)
    *killed, uninterrupted = map(json.loads, printed.splitlines())
    assert (uninterrupted["effects"], uninterrupted["left_in_doubt"]) == (effects, 0)
    assert len(killed) > 25
    assert 0 < sum(bool(outcome["settled"]) for outcome in killed) < len(killed)
    for outcome in killed:
        assert outcome | {"settled": 0} == uninterrupted
