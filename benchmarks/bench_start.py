"""From the start of a process to its first result."""

import asyncio
import os
import sys

from harness import Row, race

FLOOR = """
import asyncio
from pydantic import BaseModel

class Arguments(BaseModel):
    a: int
    b: str
    c: float = 1.0

async def f(a, b, c):
    return b * a

assert asyncio.run(f(**dict(Arguments(a=1, b="x")))) == "x"
"""
OURS = """
import asyncio
import agent_adapter as aa

@aa.tool
async def f(a: int, b: str, c: float = 1.0) -> str:
    "Repeat a text."
    return b * a

assert asyncio.run(aa.acall(f, a=1, b="x")) == "x"
"""


async def start(source):
    # Installed code has its bytecode.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", source, env=env)
    assert await process.wait() == 0


async def rows():
    ours, floor = await race(lambda: start(OURS), lambda: start(FLOOR), rounds=30)
    peer = "pydantic and asyncio alone"
    yield Row("Process start to first result", peer, ours / 1000, floor / 1000, 1.1, "ms")
