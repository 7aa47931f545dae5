import asyncio

import agent_adapter as aa
from agent_adapter.stores.sqlalchemy import SQLAlchemyLedger

URL = "sqlite+aiosqlite:///costs.db"
prices = aa.Prices.load({"models": {}, "tools": {"search": {"per_call": 0.25}}})


@aa.tool
def search(query: str) -> str:
    """Search the web."""
    return "three results"


async def main() -> None:
    for _worker in range(2):
        with SQLAlchemyLedger(URL, prices=prices) as ledger:
            await aa.Executor(ledger=ledger).run("search", {"query": "tides"})
            print(ledger.total_usd(), await ledger.stored_total_usd())


asyncio.run(main())
