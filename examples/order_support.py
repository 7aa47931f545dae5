"""An order-support agent whose refund waits for a person and then runs exactly once.

python examples/order_support.py                                # a scripted model, no key
python examples/order_support.py --model gpt-5.4                # reads OPENAI_API_KEY
python examples/order_support.py --model llama3.1 --base-url http://localhost:11434/v1
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

import agent_adapter as aa
from agent_adapter.errors import ApprovalAlreadyUsed

ORDERS = {"A1": "shipped on Monday", "B2": "delivered, but reported as damaged"}
QUESTION = "What is the status of order A1?"
REQUEST = "Refund 20 dollars for order B2."


def get_order_status(order_id: str) -> str:
    """Get the status of an order."""
    if order_id not in ORDERS:
        raise aa.ToolError(f"there is no such order; the orders are {list(ORDERS)}")
    return f"Order {order_id} was {ORDERS[order_id]}."


def refund_order(order_id: str, amount: float, payments: Path) -> str:
    """Refund an amount of dollars for an order."""
    with payments.open("a", encoding="utf-8") as file:
        file.write(f"{order_id} {amount}\n")
    return f"Refunded ${amount:.2f} for order {order_id}."


def open_shop(folder: Path, ledger: aa.Ledger | None = None) -> aa.Executor:
    registry = aa.Registry()
    registry.wrap(get_order_status, effects="read")
    payments = {"payments": folder / "payments.txt"}
    registry.wrap(refund_order, confirm=True, effects="write", fixed=payments)
    return aa.Executor(
        registry,
        approval=aa.DeferredApproval.sqlite(folder / "approvals.db"),
        limits=aa.RunLimits(max_calls=10),
        ledger=ledger,
    )


def scripted_reply(request: aa.LLMRequest) -> dict:
    last = request.messages[-1]
    usage = {"input_tokens": 80 * len(request.messages), "output_tokens": 20}
    if last.role == "tool":
        return {"text": last.content, "usage": usage}
    call = {
        QUESTION: {"name": "get_order_status", "arguments": {"order_id": "A1"}},
        REQUEST: {"name": "refund_order", "arguments": {"order_id": "B2", "amount": 20}},
    }[last.content]
    return {"tool_calls": [call], "usage": usage}


def choose_model(name: str | None, base_url: str | None):
    if name is None:
        print("The model is scripted, with made-up prices; --model and --base-url use a real one.")
        prices = {"version": "example", "models": {"scripted": {"input": 1.0, "output": 4.0}}}
        return aa.CallableModel(scripted_reply, model="scripted"), aa.Prices.load(prices)
    from agent_adapter.models import OpenAIModel

    print(f"The model is {name}, at {base_url or 'OpenAI'}.")
    client = {"base_url": base_url, "api_key": os.environ.get("OPENAI_API_KEY", "unused")}
    model = OpenAIModel(name, api="chat", client_kwargs=client) if base_url else OpenAIModel(name)
    return model, aa.Prices.default()


async def review(folder: Path) -> None:
    """The second process: it shares nothing with the first but the folder."""
    executor = open_shop(folder)
    for record in await executor.pending():
        request = record.request
        print(f"Process {os.getpid()} approves {request.tool}({request.shown_arguments}).")
        result = await executor.resume(request.approval_id, True, decided_by="reviewer")
        print(f"  It ran: {result.text}")


async def support(folder: Path, name: str | None, base_url: str | None) -> None:
    model, prices = choose_model(name, base_url)
    ledger = aa.Ledger(prices=prices)
    executor = open_shop(folder, ledger)
    ctx = executor.context(user_id="customer-7")

    async def talk(messages):
        options = {"temperature": 0, "max_output_tokens": 200} if base_url else {}
        result = await aa.run_tool_loop(
            model,
            executor.registry,
            messages,
            executor=executor,
            ctx=ctx,
            tool_choice="required",
            request_options=options,
        )
        if result.finish == "stop":
            print(f"Agent: {result.final.text}")
        return result

    print(f"\nCustomer: {QUESTION}")
    answered = await talk([aa.Message(role="user", content=QUESTION)])
    print(f"  Tools called: {[result.name for result in answered.tool_results]}")

    print(f"\nCustomer: {REQUEST}")
    parked = await talk([aa.Message(role="user", content=REQUEST)])
    if not parked.pending:
        raise aa.AdapterError("the model did not ask for the refund; try another model")
    print(f"Process {os.getpid()} parked the refund in SQLite. Refunds paid: {paid(folder)}.")

    sys.stdout.flush()
    reviewer = await asyncio.create_subprocess_exec(sys.executable, __file__, "--review", folder)
    if await reviewer.wait():
        raise aa.AdapterError("the reviewer's process failed")
    try:
        await executor.resume(parked.pending[0].approval_id, True)
    except ApprovalAlreadyUsed as refusal:
        print(f"A second resume is refused: {refusal}.")
    await talk(parked.messages)

    summary = ledger.summary(ctx.run_id)
    cost = "unknown (no price)" if summary.unknown_cost_entries else f"${summary.total_usd:.6f}"
    model_calls = summary.by_kind["llm"].calls
    print(f"\nRefunds paid: {paid(folder)}. Model calls: {model_calls}. Cost: {cost}.")


def paid(folder: Path) -> int:
    payments = folder / "payments.txt"
    return len(payments.read_text("utf-8").splitlines()) if payments.exists() else 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", help="the name of a real model")
    parser.add_argument("--base-url", help="an OpenAI-compatible server, ending in /v1")
    parser.add_argument("--review", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model, the name that the server knows the model by")
    try:
        if options.review:
            return asyncio.run(review(options.review))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return asyncio.run(support(Path(folder), options.model, options.base_url))
    except aa.AdapterError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
