"""The program that runs inside a sandbox: a line of JSON on stdin, and its result on stdout.

It is passed as text to the sandbox's own Python, which may be as old as 3.8 and has none of our
packages. The code can tamper with it, so the host checks every limit again.
"""

from __future__ import annotations

import base64
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

INTERPRETERS = {"python": [sys.executable, "-u"], "javascript": ["node"]}
CAPTURES: dict[str, Capture] = {}


class Capture(threading.Thread):
    """Keeps the start of a stream, and drains the rest so that the code is not blocked."""

    def __init__(self, most: int) -> None:
        super().__init__(daemon=True)
        self.source, self.inlet = os.pipe()
        self.most, self.data, self.is_cut = most, b"", False
        self.start()

    def run(self) -> None:
        while chunk := os.read(self.source, 65536):
            room = self.most - len(self.data)
            self.data += chunk[:room]
            self.is_cut = self.is_cut or len(chunk) > room


def end_with_the_host() -> None:
    """The host holds stdin open. Its kill can miss a sandbox that is starting, or never come."""
    if os.read(0, 1):  # it is about to end the run, and asks for the output so far
        said = {name: c.data.decode(errors="replace") for name, c in CAPTURES.items()}
        print(json.dumps({"exit_code": 1, **said}), flush=True)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def execute(job: dict[str, Any], script: Path) -> dict[str, Any]:
    # Started first: the code may use up the threads that the sandbox allows.
    out, err = Capture(job["max_output_bytes"]), Capture(job["max_output_bytes"])
    CAPTURES.update(stdout=out, stderr=err)
    child = subprocess.Popen(
        [*INTERPRETERS.get(job["language"], [job["language"]]), str(script)],
        stdin=subprocess.DEVNULL,
        stdout=out.inlet,
        stderr=err.inlet,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", **job["env"]},
    )
    result: dict[str, Any] = {}
    try:
        child.wait(job["timeout_s"])
    except subprocess.TimeoutExpired:
        child.kill()
        result["timed_out"] = True
    status = child.wait()
    result["exit_code"] = status if status >= 0 else 128 - status
    for name, capture in (("stdout", out), ("stderr", err)):
        os.close(capture.inlet)
        capture.join(0.25)  # a process left in the background keeps the pipe open
        result[name] = capture.data.decode(errors="replace")
        result[name + "_truncated"] = capture.is_cut
    return result


def collect(job: dict[str, Any], given: dict[str, bytes]) -> dict[str, Any]:
    files: list[dict[str, Any]] = []
    missed: list[BaseException] = []
    try:
        for folder, inner, names in os.walk(".", onerror=missed.append):
            inner.sort()
            for name in sorted(names):
                try:
                    file = changed(Path(folder, name), given, job["max_file_bytes"])
                except OSError as error:
                    missed.append(error)
                    continue
                if file and len(files) == job["max_files"]:
                    return {"files": files, "files_truncated": True}
                files += [file] if file else []
    except RecursionError as error:
        missed.append(error)
    return {"files": files, "files_truncated": bool(missed)}


def changed(path: Path, given: dict[str, bytes], most: int) -> dict[str, Any] | None:
    if path.is_symlink() or not path.is_file():
        return None
    name, size = os.fsencode(path.as_posix()).decode(errors="replace"), path.stat().st_size
    if name in given and size == len(given[name]) and path.read_bytes() == given[name]:
        return None
    with path.open("rb") as file:
        data = base64.urlsafe_b64encode(file.read(most)).decode()
    return {"name": name, "data": data, "size": size}


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=end_with_the_host, daemon=True).start()
    # A script's `kill 0` reaches this process too. Not SIG_IGN, which the code would inherit.
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    given = {name: base64.b64decode(data) for name, data in job["files"].items()}
    try:
        for name, data in given.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
        result = execute(job, Path(job["script"]))
    except OSError as error:
        sys.exit(f"cannot start the code: {error}")
    if job["collects"]:
        result.update(collect(job, given))
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
