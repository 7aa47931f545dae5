"""Print each benchmark beside its peer, and fail if one misses its target.

Arguments name the `bench_*.py` files to run, such as `calls`; by default all run.
"""

import asyncio
import importlib
import sys
from pathlib import Path

from harness import HEADER


async def main() -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    missed = 0
    print(HEADER)
    for name in sys.argv[1:] or [file.stem.removeprefix("bench_") for file in files]:
        async for row in importlib.import_module(f"bench_{name}").rows():
            print(row, flush=True)
            missed += not row.is_met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
