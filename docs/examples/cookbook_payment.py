import agent_adapter as aa

registry, charges = aa.Registry(), {}


@registry.tool(effects="write", idempotent=True, retries=1)
def charge(amount: int, ctx: aa.ToolContext) -> int:
    """Charge a card."""
    if ctx.idempotency_key not in charges:  # your payment service does this check
        charges[ctx.idempotency_key] = amount
        raise ConnectionError("the charge was made, but its reply was lost")
    return charges[ctx.idempotency_key]


print(aa.Executor(registry).run_sync("charge", {"amount": 20}), "in", len(charges), "charge")
