"""The program that runs inside a sandbox: a job on stdin, and its result on stdout, as JSON.

It is passed as text to the sandbox's own Python, which may be as old as 3.8 and has none of our
packages. The code can tamper with it, so the host checks every limit again.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

INTERPRETERS = {"python": [sys.executable, "-u"], "javascript": ["node"]}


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


def execute(job: dict[str, Any], script: Path) -> dict[str, Any]:
    # Started first: the code may use up the threads that the sandbox allows.
    out, err = Capture(job["max_output_bytes"]), Capture(job["max_output_bytes"])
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
    for folder, inner, names in os.walk("."):
        inner.sort()
        for path in (Path(folder, name) for name in sorted(names)):
            with contextlib.suppress(OSError):
                if path.is_symlink() or not path.is_file():
                    continue
                name, size = (
                    os.fsencode(path.as_posix()).decode(errors="replace"),
                    path.stat().st_size,
                )
                if name in given and size == len(given[name]) and path.read_bytes() == given[name]:
                    continue
                if len(files) == job["max_files"]:
                    return {"files": files, "files_truncated": True}
                with path.open("rb") as file:
                    data = base64.urlsafe_b64encode(file.read(job["max_file_bytes"])).decode()
                files.append({"name": name, "data": data, "size": size})
    return {"files": files}


def main() -> None:
    job = json.load(sys.stdin)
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
