from contextlib import closing

import pytest

from agent_adapter.exec.checkpoints import MemoryCheckpointStore, SQLiteCheckpointStore
from agent_adapter.testing.contracts import CheckpointStoreContract


class TestMemoryCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def store(self):
        return MemoryCheckpointStore()


class TestSQLiteCheckpointStore(CheckpointStoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with closing(SQLiteCheckpointStore(tmp_path / "runs.db")) as store:
            yield store
