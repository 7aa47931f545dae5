"""The tests that every implementation of a port must pass, for pytest with pytest-asyncio."""

from pkgutil import iter_modules

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{m.name}" for m in iter_modules(__path__)))

from ._approvals import ApprovalStoreContract  # noqa: E402
from ._budgets import BudgetStoreContract  # noqa: E402
from ._cache import CacheContract  # noqa: E402
from ._checkpoints import CheckpointStoreContract  # noqa: E402
from ._ledgers import LedgerContract  # noqa: E402
from ._memories import MemoryContract  # noqa: E402
from ._models import ModelPortContract  # noqa: E402
from ._state import StateStoreContract  # noqa: E402

__all__ = [
    "ApprovalStoreContract",
    "BudgetStoreContract",
    "CacheContract",
    "CheckpointStoreContract",
    "LedgerContract",
    "MemoryContract",
    "ModelPortContract",
    "StateStoreContract",
]
