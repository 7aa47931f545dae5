"""Tools for servers in processes of their own; each effect is a line of `effects.txt`."""

import asyncio
import os
from pathlib import Path

import agent_adapter as aa

registry = aa.Registry()


def _record(name):
    with Path("effects.txt").open("a") as file:
        file.write(f"{name} {os.getpid()}\n")


@registry.tool
async def deposit(name: str) -> str:
    """Pay in."""
    _record(name)
    await asyncio.sleep(0)
    return name


@registry.tool(confirm=True)
async def withdraw(name: str) -> str:
    """Pay out."""
    return await deposit(name)
