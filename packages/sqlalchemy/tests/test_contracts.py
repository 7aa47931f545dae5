import pytest

from agent_adapter.approval import SQLAlchemyApprovalStore
from agent_adapter.exec.checkpoints import SQLAlchemyCheckpointStore
from agent_adapter.hooks.builtin.budgets import SQLAlchemyBudgetStore
from agent_adapter.stores.sqlalchemy import SQLAlchemyLedger, SQLAlchemyStateStore
from agent_adapter.testing import contracts


class TestState(contracts.StateStoreContract):
    @pytest.fixture
    def store(self, opened):
        return opened(SQLAlchemyStateStore)


class TestApprovals(contracts.ApprovalStoreContract):
    @pytest.fixture
    def store(self, opened):
        return opened(SQLAlchemyApprovalStore)


class TestCheckpoints(contracts.CheckpointStoreContract):
    @pytest.fixture
    def store(self, opened):
        return opened(SQLAlchemyCheckpointStore)


class TestBudgets(contracts.BudgetStoreContract):
    @pytest.fixture
    def store(self, opened):
        return opened(SQLAlchemyBudgetStore)


class TestLedger(contracts.LedgerContract):
    @pytest.fixture
    def store(self, opened):
        return opened(SQLAlchemyLedger)
