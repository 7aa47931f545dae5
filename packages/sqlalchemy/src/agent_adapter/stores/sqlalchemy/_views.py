"""Approvals, checkpoints and budgets, each as a view on a SQL state store."""

from __future__ import annotations

from agent_adapter.approval import StateApprovalStore
from agent_adapter.authoring import checks_types
from agent_adapter.exec.checkpoints import StateCheckpointStore
from agent_adapter.hooks.builtin.budgets import StateBudgetStore

from ._engines import EngineSource
from ._state import SQLAlchemyStateStore


class _View:
    """Opens the state store, and hands it to the base class that follows this one.

    Args:
        engine: An async engine, or a URL or a function that gives one.
        prefix: What its table's name starts with.
        create_schema: Whether to create the table if it is missing.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        engine: EngineSource,
        *,
        prefix: str = "aa",
        create_schema: bool = True,
        accept_data_loss: bool = False,
    ) -> None:
        self._sql = SQLAlchemyStateStore(
            engine, prefix=prefix, create_schema=create_schema, accept_data_loss=accept_data_loss
        )
        super().__init__(self._sql)  # type: ignore[call-arg]

    async def aclose(self) -> None:
        """Close the running loop's connections now, rather than when the loop ends."""
        await self._sql.aclose()


@checks_types
class SQLAlchemyApprovalStore(_View, StateApprovalStore):
    """An `ApprovalStore` on a `SQLAlchemyStateStore`, whose arguments it takes.

    With a `table` of your own, its records are apart from all others, in `<table>_state`.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        table: What its table's name starts with.
        create_schema: Whether to create the table if it is missing.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """

    def __init__(
        self,
        engine: EngineSource,
        *,
        table: str = "aa_approvals",
        create_schema: bool = True,
        accept_data_loss: bool = False,
    ) -> None:
        prefix = "aa" if table == "aa_approvals" else table
        super().__init__(
            engine, prefix=prefix, create_schema=create_schema, accept_data_loss=accept_data_loss
        )


@checks_types
class SQLAlchemyCheckpointStore(_View, StateCheckpointStore):
    """A `CheckpointStore` on a `SQLAlchemyStateStore`, whose arguments it takes.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        prefix: What its table's name starts with.
        create_schema: Whether to create the table if it is missing.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """


@checks_types
class SQLAlchemyBudgetStore(_View, StateBudgetStore):
    """A `BudgetStore` on a `SQLAlchemyStateStore`, whose arguments it takes.

    Args:
        engine: A URL, or a function that makes an async engine for each event loop.
        prefix: What its table's name starts with.
        create_schema: Whether to create the table if it is missing.
        accept_data_loss: Whether to use a server that can lose writes that it has acknowledged.
    """
