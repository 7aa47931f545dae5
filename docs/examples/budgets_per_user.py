import agent_adapter as aa
from agent_adapter.errors import BudgetExceeded
from agent_adapter.hooks.builtin.budgets import SQLiteBudgetStore

registry = aa.Registry()


@registry.tool
def credit_check(company: str) -> str:
    """Buy a company's credit rating."""
    return "AA"


daily = aa.BudgetHook(
    1.00,
    scope="user",
    per="day",
    store=SQLiteBudgetStore("budgets.db"),
    prices=aa.Prices.load({"tools": {"credit_check": {"per_call": 0.40}}}),
    estimate_usd=0.40,
)
executor = aa.Executor(registry, hooks=[daily])

for user in ["ann", "ann", "ann", "bob"]:
    ctx = executor.context(user_id=user)
    try:
        print(user, executor.run_sync("credit_check", {"company": "Acme"}, ctx))
    except BudgetExceeded as error:
        print(user, f"refused at ${error.spent_usd:.2f}")
