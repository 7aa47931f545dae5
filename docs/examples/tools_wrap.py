import agent_adapter as aa


class Warehouse:
    def lookup(self, q: str, token: str, debug: bool = False) -> dict[str, int]:
        return {"on_hand": 12, "shelf": 4}


registry = aa.Registry()
spec = registry.wrap(
    Warehouse().lookup,
    name="stock_level",
    description="How many units of a product are in stock.",
    rename={"q": "sku"},
    fixed={"token": "example-token"},
    hide="debug",
    result=lambda row: row["on_hand"],
)
print(list(spec.parameters["properties"]))
print(aa.Executor(registry).run_sync("stock_level", {"sku": "A-1"}))
