"""A shop's support tools. They enforce nothing themselves: policy.yaml holds every rule.

cd examples/shop
agent-adapter policy test policy.yaml cases.yaml --tools shop:registry --every-rule
python shop.py
"""

from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.policy import load_policy
from agent_adapter.state import MemoryStateStore, StateLike


class Payment(BaseModel):
    kind: Literal["card", "paypal", "gift_card"]
    balance: Decimal = Decimal(0)


class Customer(BaseModel):
    email: str
    payments: dict[str, Payment]


class Item(BaseModel):
    product_id: str
    price: Decimal
    in_stock: bool = True


class Order(BaseModel):
    owner: str
    status: Literal["pending", "delivered", "cancelled", "returned"]
    items: list[str]
    total: Decimal
    paid_with: str
    address: str = ""


CUSTOMERS = {
    "ada": Customer(
        email="ada@example.com",
        payments={
            "visa": Payment(kind="card"),
            "paypal": Payment(kind="paypal"),
            "gift": Payment(kind="gift_card", balance=30),
        },
    ),
    "bob": Customer(email="bob@example.com", payments={"amex": Payment(kind="card")}),
}
ITEMS = {
    "lamp-red": Item(product_id="lamp", price=40),
    "lamp-blue": Item(product_id="lamp", price=60),
    "lamp-gold": Item(product_id="lamp", price=90),
    "lamp-green": Item(product_id="lamp", price=40, in_stock=False),
    "desk-oak": Item(product_id="desk", price=360),
}
ORDERS = {
    "open": Order(owner="ada", status="pending", items=["lamp-red"], total=40, paid_with="visa"),
    "sent": Order(
        owner="ada", status="delivered", items=["lamp-red", "desk-oak"], total=400, paid_with="visa"
    ),
    "bobs": Order(owner="bob", status="pending", items=["lamp-red"], total=40, paid_with="amex"),
}
GOODWILL: list[tuple[str, Decimal]] = []

registry = aa.Registry()


@registry.tool(effects="read")
def find_customer(email: str) -> str:
    """The id of the customer with this mail address."""
    for customer_id, customer in CUSTOMERS.items():
        if customer.email == email:
            return customer_id
    raise aa.ToolError("no customer has this address")


@registry.tool(effects="read")
def get_customer(customer_id: str) -> Customer:
    """A customer's profile."""
    return CUSTOMERS[customer_id]


@registry.tool(effects="read")
def get_order(order_id: str) -> Order:
    """An order."""
    return ORDERS[order_id]


@registry.tool(effects="read")
def get_product(item_id: str) -> Item:
    """One variant of a product, with its price and stock."""
    return ITEMS[item_id]


@registry.tool(effects="write", tags=["order"])
def cancel_order(order_id: str, reason: str) -> str:
    """Cancel an order."""
    ORDERS[order_id].status = "cancelled"
    return f"cancelled: {reason}"


@registry.tool(effects="write", tags=["order"])
def change_address(order_id: str, address: str) -> str:
    """Send an order elsewhere."""
    ORDERS[order_id].address = address
    return "changed"


@registry.tool(effects="write", tags=["order"])
def change_payment(order_id: str, payment_id: str) -> str:
    """Pay for an order in another way."""
    ORDERS[order_id].paid_with = payment_id
    return "changed"


@registry.tool(effects="write", tags=["order"])
def change_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_id: str
) -> str:
    """Swap items of an order that has not been sent."""
    return _swap(ORDERS[order_id], item_ids, new_item_ids, payment_id)


@registry.tool(effects="write", tags=["order"])
def exchange_items(
    order_id: str, item_ids: list[str], new_item_ids: list[str], payment_id: str
) -> str:
    """Exchange items of an order that has arrived."""
    return _swap(ORDERS[order_id], item_ids, new_item_ids, payment_id)


@registry.tool(effects="write", tags=["order"])
def return_items(order_id: str, item_ids: list[str], payment_id: str) -> str:
    """Take items back, and refund them."""
    ORDERS[order_id].status = "returned"
    return f"{sum(ITEMS[item].price for item in item_ids)} goes to {payment_id}"


@registry.tool(effects="write")
def goodwill_refund(order_id: str, amount: Decimal) -> str:
    """Give money back as an apology."""
    GOODWILL.append((order_id, amount))
    return f"refunded {amount}"


@registry.tool
def hand_over(summary: str) -> str:
    """Pass the conversation to a person."""
    return "a colleague takes over"


def _swap(order: Order, old: list[str], new: list[str], payment_id: str) -> str:
    for leaving, coming in zip(old, new, strict=True):
        order.items[order.items.index(leaving)] = coming
    more = sum(ITEMS[item].price for item in new) - sum(ITEMS[item].price for item in old)
    order.total += more
    return f"the difference of {more} goes to {payment_id}"


def make_executor(state: StateLike) -> aa.Executor:
    policy = load_policy(Path(__file__).with_name("policy.yaml"))
    return aa.Executor(registry, policy=policy, state=state)


def main() -> None:
    executor, chat = make_executor(MemoryStateStore()), aa.ToolContext(thread_id="chat-1")
    for name, arguments in [
        ("get_order", {"order_id": "sent"}),
        ("find_customer", {"email": "ada@example.com"}),
        ("get_order", {"order_id": "bobs"}),
        ("get_order", {"order_id": "sent"}),
        ("goodwill_refund", {"order_id": "sent", "amount": 150}),
        ("goodwill_refund", {"order_id": "sent", "amount": 100}),
    ]:
        result = executor.run_call_sync(aa.ToolCall(name=name, arguments=arguments), chat)
        print(f"{name}: {result.status}: {result.text}")
    finance = aa.Principal("fay", claims={"groups": ["finance"]})
    print(executor.resume_sync(result.approval_id, True, decided_by=finance).text)


if __name__ == "__main__":
    main()
