"""One file that sets access, approvals, guards, budgets and limits, per tool, caller and env."""

from agent_adapter.errors import PolicyDenied

from ._callers import TeamOf, team_from
from ._chain import PolicyChain
from ._conditions import Condition
from ._documents import read_document
from ._environments import ENV_VAR
from ._errors import ConditionError, PolicyError
from ._explaining import Explanation
from ._facts import Fact
from ._loading import PolicySource, load_policy
from ._policy import Policy
from ._spec import (
    Approvers,
    BudgetRule,
    GuardRule,
    LimitsRule,
    MemoryRule,
    PolicySpec,
    RateRule,
    SandboxRule,
    ToolRule,
    policy_schema,
)
from ._verdicts import Ask, Finding, Verdict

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
