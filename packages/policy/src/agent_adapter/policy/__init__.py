"""One file that sets access, approvals, guards, budgets and limits, per tool, caller and env."""

from typing import TYPE_CHECKING

from agent_adapter.authoring import lazy_names
from agent_adapter.errors import PolicyDenied

from ._callers import TeamOf, team_from
from ._conditions import Condition
from ._documents import read_document
from ._environments import ENV_VAR
from ._errors import ConditionError, PolicyError
from ._facts import Fact
from ._loading import PolicySource, load_policy
from ._policy import Policy
from ._spec import PolicySpec, ToolRule
from ._verdicts import Ask, Verdict

if TYPE_CHECKING:
    from ._chain import PolicyChain
    from ._reports import Explanation, Finding
    from ._schema import policy_schema
    from ._sections import (
        Approvers,
        BudgetRule,
        GuardRule,
        LimitsRule,
        MemoryRule,
        RateRule,
        SandboxRule,
    )
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._chain": "PolicyChain",
            "._reports": "Explanation Finding",
            "._schema": "policy_schema",
            "._sections": "Approvers BudgetRule GuardRule LimitsRule "
            "MemoryRule RateRule SandboxRule",
        },
    )

__all__ = [
    "ENV_VAR",
    "Approvers",
    "Ask",
    "BudgetRule",
    "Condition",
    "ConditionError",
    "Explanation",
    "Fact",
    "Finding",
    "GuardRule",
    "LimitsRule",
    "MemoryRule",
    "Policy",
    "PolicyChain",
    "PolicyDenied",
    "PolicyError",
    "PolicySource",
    "PolicySpec",
    "RateRule",
    "SandboxRule",
    "TeamOf",
    "ToolRule",
    "Verdict",
    "load_policy",
    "policy_schema",
    "read_document",
    "team_from",
]
