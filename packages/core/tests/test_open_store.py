import subprocess
import sys
import traceback
from pathlib import Path

import pytest

import agent_adapter as aa
from agent_adapter.errors import ConfigError
from agent_adapter.state import MemoryStateStore
from agent_adapter.stores.base import unsupported_kind
from agent_adapter.testing.contracts import LedgerContract

WITHOUT_DISTRIBUTIONS = """
import importlib.metadata, sys
importlib.metadata.entry_points = lambda group: []
for name in ("redis", "sqlalchemy", "dynamodb"):
    sys.modules[f"agent_adapter.stores.{name}"] = None
import agent_adapter as aa
from agent_adapter import approval, cache
from agent_adapter.exec import checkpoints
from agent_adapter.hooks.builtin import budgets
for use in (
    lambda: aa.open_store("rediss://:hunter2@localhost", "cache"),
    lambda: aa.RedisApprovalStore,
    lambda: cache.RedisCache,
    lambda: budgets.RedisBudgetStore,
    lambda: aa.open_store("postgresql+asyncpg://u:hunter2@localhost/db", "budgets"),
    lambda: aa.open_store("sqlite+aiosqlite:///a.db", "approvals"),
    lambda: aa.open_store("a.db", "ledger"),
    lambda: checkpoints.SQLAlchemyCheckpointStore,
    lambda: aa.open_store("dynamodb://approvals", "approvals"),
    lambda: approval.DynamoDBApprovalStore,
):
    try:
        use()
    except aa.MissingDependency as error:
        assert "hunter2" not in str(error)
        print(error.extra)
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class TestMemoryLedger(LedgerContract):
    @pytest.fixture
    def store(self):
        return aa.open_store("memory://", "ledger")


@pytest.mark.parametrize(
    ("kind", "name"),
    [("approvals", "Approval"), ("checkpoints", "Checkpoint"), ("budgets", "Budget")],
)
def test_core_opens_memory_and_files(kind, name, tmp_path):
    assert type(aa.open_store("memory://", kind)).__name__ == f"Memory{name}Store"
    for url in ("sqlite:///a.db", f"sqlite:///{tmp_path}/b.db", "c.db", Path("d.db")):
        assert type(aa.open_store(url, kind)).__name__ == f"SQLite{name}Store"
    assert sorted(file.stem for file in tmp_path.iterdir()) == list("abcd")


@pytest.mark.parametrize(
    ("url", "kind", "says"),
    [
        ("reddis://:hunter2@localhost", "cache", "did you mean 'redis'"),
        ("redis:/:hunter2@localhost", "approvals", "scheme://"),
        ("u:hunter2@localhost/db", "approvals", "scheme://"),
        ("host=localhost password=hunter2", "approvals", "scheme://"),
        ("approvals", "redis://:hunter2@localhost", "takes a kind"),
        ("sqlite://u:hunter2@a.db", "approvals", "sqlite:///relative.db"),
        ("memory://shared", "approvals", "new, empty store"),
        ("a.db", "cache", "SQLite has no 'cache' store"),
        ("", "approvals", "needs a file path"),
        (None, "approvals", "got NoneType"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, kind, says, tmp_path):
    with pytest.raises(ConfigError, match=says) as caught:
        aa.open_store(url, kind)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("otherwise", ["gives the state store too", "refuses"])
async def test_a_plug_in_that_has_only_a_state_store_gets_the_views(otherwise, monkeypatch):
    state = MemoryStateStore()

    def opener(url, kind):
        if kind != "state" and otherwise == "refuses":
            raise unsupported_kind("Acme", kind, ["state"])
        return state

    monkeypatch.setattr("agent_adapter._plugins.load_plugin", lambda *_, **__: opener)
    approvals, runs, budgets = (
        aa.open_store("acme://host", kind) for kind in ("approvals", "checkpoints", "budgets")
    )
    assert approvals.state is runs.state is budgets.state is state
    assert (await approvals.list(), await runs.list(), await budgets.spent("a")) == ([], [], 0)


def test_a_missing_distribution_is_named():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_DISTRIBUTIONS], text=True)
    assert printed.split() == ["redis"] * 4 + ["sqlalchemy"] * 4 + ["dynamodb"] * 2
