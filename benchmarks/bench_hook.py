"""A coding agent's hook, from the start of its process to the exit, under the starter policy."""

import asyncio
import json
import os
import sys
import tempfile
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bench_start import FLOOR, start
from harness import Row, race


async def run(command, folder, given=b""):
    # Installed code has its bytecode.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    pipes = {"stdin": PIPE, "stdout": PIPE if given else DEVNULL}
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, **pipes)
    said, _ = await process.communicate(given)
    assert (process.returncode, said or b"") == (0, b"")


def installed_in(folder):
    hooks = json.loads(Path(folder, ".claude/settings.json").read_text())["hooks"]
    return ["sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]


async def rows():
    with tempfile.TemporaryDirectory() as folder:
        await run([sys.executable, "-m", "agent_adapter", "hook", "install", "claude"], folder)
        command = installed_in(folder)

        def sender(name):
            ids = count()
            call = {"tool_name": "Bash", "tool_input": {"command": "git status | head -5"}}
            event = {"hook_event_name": name, "session_id": "s", "cwd": folder, **call}
            return lambda: run(
                command, folder, json.dumps(event | {"tool_use_id": f"c{next(ids)}"}).encode()
            )

        works = sender("PreToolUse"), sender("PostToolUse"), lambda: start(FLOOR)
        *ours, floor = await race(*works, rounds=20)
    for when, taken in zip(("before", "after"), ours, strict=True):
        work, peer = f"A coding agent's hook {when} a command", "pydantic and asyncio alone"
        yield Row(work, peer, taken / 1000, floor / 1000, 1.6, "ms")
