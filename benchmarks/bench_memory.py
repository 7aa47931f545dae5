"""Memory over a million calls, each measured in a process of its own."""

import asyncio
import sys
from pathlib import Path

from harness import Row

CASES = {
    "a run each": "executor.context(user_id=str(number))",
    "all in one run": "executor.context('run', call_id=str(number))",
}
SOURCE = """
import asyncio, resource, sys
from subjects import ARGUMENTS, equipped

def peak_mib():
    # Linux hands the parent's peak down to `ru_maxrss`, so ask for this process's own.
    if sys.platform == "linux":
        return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2

async def main():
    executor = equipped()
    for number in range(1, 1_000_001):
        await executor.run("f", ARGUMENTS, {context})
        if number in (100_000, 1_000_000):
            print(peak_mib())

asyncio.run(main())
"""


async def rows():
    for case, context in CASES.items():
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", SOURCE.format(context=context)),
            cwd=Path(__file__).parent,
            stdout=asyncio.subprocess.PIPE,
        )
        early, late = map(float, (await process.communicate())[0].split())
        work = f"Peak memory after 1,000,000 calls, {case}"
        yield Row(work, "ours after 100,000", late, early, 1.05, "MiB")
