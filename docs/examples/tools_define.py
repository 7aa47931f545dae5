from typing import Annotated

from pydantic import Field

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid

registry = aa.Registry()


@registry.tool(effects="read", timeout=10)
def list_orders(customer: str, limit: Annotated[int, Field(ge=1)] = 20) -> list[str]:
    """List a customer's most recent orders.

    Args:
        customer: The customer's id.
        limit: How many orders to return.
    """
    return [f"{customer}-{number}" for number in range(limit)]


executor = aa.Executor(registry)
print(executor.run_sync("list_orders", {"customer": "ada", "limit": "2"}))

try:
    executor.run_sync("list_orders", {"customer": 7, "limt": 2})
except ToolArgsInvalid as error:
    for fault in error.errors:
        print(f"{fault['field']}: {fault['message']}")
