import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from agent_adapter.errors import ConfigError
from agent_adapter.sandbox import BubblewrapSandbox, Limits, SandboxError

pytestmark = pytest.mark.usefixtures("bubblewrap")
FORKS = """
import os, signal
for count in range(60):
    try:
        if os.fork() == 0:
            signal.pause()
    except OSError:
        print("refused at", count)
        break
else:
    signal.pause()
"""


def running(marker):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if marker.encode() in (process / "cmdline").read_bytes():
                return True
    return False


async def test_files_go_in_and_those_made_or_changed_come_out():
    code = """
import os, sys
os.mkdir("out")
open("out/b.bin", "wb").write(open("in/a.txt", "rb").read() + bytes([255, 254, 251]))
open("changed", "w").write("y")
os.symlink("/usr/bin/env", "link")
print("é", os.environ["WHO"]); sys.exit("bad")
"""
    files = {"in/a.txt": "a", "changed": b"x"}
    result = await BubblewrapSandbox().run(code, files=files, env={"WHO": "me"})
    assert (result.exit_code, result.stdout, result.stderr) == (1, "é me\n", "bad\n")
    assert {f.name: f.data for f in result.files} == {
        "changed": b"y",
        "out/b.bin": b"a\xff\xfe\xfb",
    }


async def test_code_cannot_read_a_file_outside_or_the_hosts_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    (tmp_path / "work").mkdir()
    (outside := tmp_path / "outside.txt").write_text("private")
    code = f"import os; print('HOST_ONLY' in os.environ); open({str(outside)!r})"
    for sandbox in (BubblewrapSandbox(), BubblewrapSandbox(workspace=tmp_path / "work")):
        result = await sandbox.run(code)
        assert result.stdout == "False\n"
        assert "FileNotFoundError" in result.stderr


async def test_code_reaches_a_listener_only_when_the_run_asks_for_the_network():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 5)"
        sandbox = BubblewrapSandbox(network=True)
        assert "ConnectionRefusedError" in (await sandbox.run(code)).stderr
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert (await sandbox.run(code, network=True)).ok
        listener.accept()[0].close()


@pytest.mark.parametrize("ending", ["timeout", "cancel", "exit"])
async def test_nothing_outlasts_a_run(ending, eventually):
    marker = f"600.{uuid.uuid4().int % 10**12}"
    code = f"echo began; setsid sleep {marker} & " + ("" if ending == "exit" else "wait")
    limit = 1 if ending == "timeout" else 60
    run = asyncio.create_task(
        BubblewrapSandbox(languages=["sh"]).run(code, language="sh", timeout_s=limit)
    )
    if ending == "cancel":
        await eventually(lambda: running(marker))
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run
    else:
        result = await run
        assert (result.timed_out, result.stdout) == (ending == "timeout", "began\n")
    await eventually(lambda: not running(marker))


async def test_a_cancelled_run_ends_even_if_the_kill_misses_the_sandbox(tmp_path, eventually):
    """As when bwrap is killed before it has asked the kernel for `--die-with-parent`."""
    (early := tmp_path / "bwrap").write_text(
        '#!/bin/sh\nfor w; do shift; [ "$w" = --die-with-parent ] || set -- "$@" "$w"; done\n'
        f'exec {shutil.which("bwrap")} "$@"'
    )
    early.chmod(0o755)
    sandbox = BubblewrapSandbox(bwrap=str(early), workspace=tmp_path, languages=["sh"])
    run = asyncio.create_task(sandbox.run("touch began; sleep 25; touch late", language="sh"))
    await eventually((tmp_path / "began").exists)
    run.cancel()
    await asyncio.wait([run])
    assert not (tmp_path / "late").exists()


@pytest.mark.parametrize(
    "sandbox", ["BubblewrapSandbox()", "LocalSubprocessSandbox(allow_unsafe_local=True)"]
)
async def test_nothing_outlasts_a_host_that_is_killed(sandbox, eventually, tmp_path):
    marker = f"25.{uuid.uuid4().int % 10**12}"
    host = "import asyncio; from agent_adapter.sandbox import *; "
    host += f"asyncio.run({sandbox}.run(input(), timeout_s=60))"
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", host], stdin=subprocess.PIPE, env=env) as process:
        process.stdin.write(f"import os; os.system('sleep {marker}')\n".encode())
        process.stdin.flush()
        await eventually(lambda: running(marker))
        process.kill()
    await eventually(lambda: not running(marker))


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
async def test_a_script_may_signal_its_own_process_group(name):
    code = f"trap 'kill -s {name} 0' EXIT; echo done"
    result = await BubblewrapSandbox(languages=["sh"]).run(code, language="sh")
    assert (result.stdout, result.exit_code) == ("done\n", 128 + signal.Signals[f"SIG{name}"])


@pytest.mark.parametrize("network", [False, True])
async def test_the_code_has_a_user_name_and_a_localhost(network):
    code = """
import getpass, socket
with socket.create_server(("localhost", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1]))
print(getpass.getuser())
"""
    result = await BubblewrapSandbox(network=network).run(code, network=network)
    assert (result.stdout, result.stderr) == ("nobody\n", "")


@pytest.mark.parametrize(
    "code",
    ["open('a', 'w'); os.chmod('a', 0)", "[os.mkdir('a') or os.chdir('a') for _ in 'a' * 2500]"],
)
async def test_files_that_cannot_be_collected_do_not_cost_the_result(code):
    result = await BubblewrapSandbox().run(f"import os; {code}; print('done')")
    assert (result.stdout, result.files_truncated) == ("done\n", True)


async def test_the_script_is_not_in_tmp_which_may_be_a_workspace_that_runs_share(tmp_path):
    result = await BubblewrapSandbox(workspace=tmp_path).run("print(__file__)")
    assert result.ok and not result.stdout.startswith("/tmp")


async def test_memory_is_limited_for_one_process_and_for_several_together():
    sandbox = BubblewrapSandbox(memory_mb=128)
    assert (await sandbox.run("b'x' * (50 << 20)")).ok
    assert "MemoryError" in (await sandbox.run("b'x' * (200 << 20)")).stderr
    code = "import os, signal; os.fork(); os.fork(); held = b'x' * (60 << 20); signal.pause()"
    assert "128 MB of memory" in (await sandbox.run(code)).stderr


async def test_the_watchdog_does_not_wait_for_the_loops_own_threads():
    loop, free = asyncio.get_running_loop(), threading.Event()
    loop.set_default_executor(ThreadPoolExecutor(1))
    loop.run_in_executor(None, free.wait)
    code = "import os, signal; os.fork(); os.fork(); held = b'x' * (60 << 20); signal.pause()"
    try:
        result = await BubblewrapSandbox(memory_mb=128).run(code, timeout_s=15)
    finally:
        free.set()
    assert "128 MB of memory" in result.stderr


async def test_processes_are_limited(tmp_path):
    result = await BubblewrapSandbox(pids=16).run(FORKS)
    assert 0 < int(result.stdout.removeprefix("refused at")) < 16
    # In root's own folder it is the watchdog that holds the limit.
    result = await BubblewrapSandbox(pids=16, workspace=tmp_path).run(FORKS)
    assert ("16 processes" if os.geteuid() == 0 else "refused") in result.stdout + result.stderr


async def test_output_and_files_are_limited():
    code = """
import sys
for name in "abc": open(name, "w").write("x" * 100)
while True: print("é" * 5000); print("\\0" * 5000, file=sys.stderr)
"""
    sandbox = BubblewrapSandbox(limits=Limits(2, 10))
    result = await sandbox.run(code, timeout_s=1.5, max_output_bytes=1001)
    assert (result.stdout, result.stderr) == ("é" * 500, "\0" * 1001)
    assert result.stdout_truncated and result.stderr_truncated and result.files_truncated
    assert [(len(file.data), file.size) for file in result.files] == [(10, 100)] * 2


@pytest.mark.parametrize("path", ["big", "/tmp/big", "/dev/shm/big", "/dev/big", "/big"])
async def test_no_folder_takes_more_than_its_size(path):
    code = (
        f"for n in range(4): f = open({path!r} + str(n), 'wb'); f.write(bytes(900_000)); f.close()"
    )
    result = await BubblewrapSandbox(workdir_mb=1, tmp_mb=1).run(code)
    assert "No space left" in result.stderr or "Read-only" in result.stderr


async def test_a_workspace_is_changed_in_place_but_for_its_read_only_parts(tmp_path):
    (tmp_path / "mine.py").write_text("VALUE = 'seven'")
    (tmp_path / "kept").mkdir()
    sandbox = BubblewrapSandbox(workspace=tmp_path, read_only=[tmp_path / "kept"])
    result = await sandbox.run("import mine; open('o', 'w').write(mine.VALUE); open('kept/x', 'w')")
    assert "Read-only" in result.stderr
    assert (tmp_path / "o").read_text() == "seven"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "mine.py", "o"]
    with pytest.raises(ConfigError, match="takes no files"):
        await sandbox.run("", files={"a": ""})


async def test_a_missing_program_is_named():
    with pytest.raises(SandboxError, match="apt install bubblewrap"):
        await BubblewrapSandbox(bwrap="no-such-bwrap").run("")
    with pytest.raises(SandboxError, match="no-such-python"):
        await BubblewrapSandbox(python="no-such-python", bwrap=shutil.which("bwrap")).run("")


async def test_a_run_that_passes_its_memory_keeps_what_it_printed(bubblewrap):
    code = """
import os, time
print("so far so good", flush=True)
for _ in range(3):
    os.fork()
held = b"x" * (40 << 20)
time.sleep(60)
"""
    result = await BubblewrapSandbox(memory_mb=128).run(code)
    assert result.stderr.startswith("stopped: over the limit of 128 MB")
    assert result.stdout == "so far so good\n"


def test_one_path_may_be_read_only_without_a_list(tmp_path):
    BubblewrapSandbox(read_only=tmp_path)
    with pytest.raises(ConfigError, match="in read_only does not exist"):
        BubblewrapSandbox(read_only=tmp_path / "missing")
