import agent_adapter as aa

ours = {
    "version": "2027-01",
    "models": {
        "house-small": {"free": True, "caps": {"context_window": 32_000}},
        "house-large": {
            "input": 1.0,
            "output": 4.0,
            "tiers": [{"above": 100_000, "input": 2.0}],
        },
        "rented-*": {"per_second": 0.002},
    },
}
prices = aa.Prices.default().merged(ours)

usage = aa.Usage(input_tokens=250_000, output_tokens=125_000)
print(prices.cost("house-large", usage))
print(prices.cost("rented-h100", usage, seconds=30))
print(prices.cost("never-heard-of-it", usage))
print(prices.caps("house-small").prompt_window())
