import pytest

import agent_adapter as aa


@pytest.fixture(params=["memory", "sqlite"])
def approvals(request, tmp_path):
    """Each of core's approval stores in turn."""
    if request.param == "memory":
        return aa.MemoryApprovalStore()
    return aa.SQLiteApprovalStore(tmp_path / "approvals.db")
