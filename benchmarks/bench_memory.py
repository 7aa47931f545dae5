"""Memory over a million calls, each measured in a process of its own."""

import asyncio
import sys
from pathlib import Path

from harness import Row

CASES = {
    "a run each": "executor.context(user_id=str(number))",
    "all in one run": "executor.context('run', call_id=str(number))",
}
PEAK = """
import resource, sys

def peak_mib():
    # Linux hands the parent's peak down to `ru_maxrss`, so ask for this process's own.
    if sys.platform == "linux":
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2
"""
SOURCE = """
import asyncio
from subjects import ARGUMENTS, equipped

async def main():
    executor = equipped()
    for number in range(1, 1_000_001):
        await executor.run("f", ARGUMENTS, {context})
        if number in (100_000, 1_000_000):
            print(peak_mib())

asyncio.run(main())
"""


async def peaks_of(source):
    """What `source`, which can call `peak_mib()`, prints in a process of its own."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", PEAK + source),
        cwd=Path(__file__).parent,
        stdout=asyncio.subprocess.PIPE,
    )
    return map(float, (await process.communicate())[0].split())


async def rows():
    for case, context in CASES.items():
        early, late = await peaks_of(SOURCE.format(context=context))
        work = f"Peak memory after 1,000,000 calls, {case}"
        yield Row(work, "ours after 100,000", late, early, 1.05, "MiB")
