"""Run a command against a small real model on this machine.

    python scripts/local_model/serve.py -- python app.py --base-url {base_url}

`{base_url}` in the command becomes the server's OpenAI-style address, which ends in /v1, and
`{root_url}` the same without /v1. The first run installs llama.cpp and converts the model into
.cache/local_model; it needs micromamba and the packages huggingface_hub, gguf and numpy.
"""

from __future__ import annotations

import argparse
import http.client
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache" / "local_model"
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
START_SECONDS = 120


def install_server() -> Path:
    """The path of llama-server, installed from conda-forge if it is not there yet."""
    prefix = CACHE / "llama"
    program = prefix / "bin" / "llama-server"
    done = prefix / ".installed"
    if not done.exists():
        if (micromamba := shutil.which("micromamba")) is None:
            sys.exit("installing llama.cpp needs micromamba on PATH; see mamba.readthedocs.io")
        channel = ["--override-channels", "-c", "conda-forge"]
        create = [micromamba, "create", "-q", "-y", "-p", str(prefix), *channel, "llama.cpp=*=cpu*"]
        if subprocess.run(create, check=False).returncode:
            sys.exit("micromamba could not install llama.cpp; its output is above")
        done.touch()
    return program


def convert_model() -> Path:
    """The path of the model's weights, downloaded and converted if they are not there yet."""
    weights = CACHE / "smollm2-360m-q8.gguf"
    if not weights.exists():
        try:
            from convert import convert
        except ModuleNotFoundError as error:
            sys.exit(f"{error}: run `pip install huggingface_hub gguf numpy`")
        convert(MODEL, weights)
    return weights


def is_ready(port: int) -> bool:
    """Whether the server has loaded its model."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextmanager
def running(command: list[str], **options: object) -> Iterator[subprocess.Popen[bytes]]:
    """A child process that does not outlive the block."""
    process = subprocess.Popen(command, **options)  # type: ignore[call-overload]
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def serving(program: Path, weights: Path) -> Iterator[str]:
    """The address of a llama-server that is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        *(str(program), "--model", str(weights), "--alias", "smollm2"),
        *("--jinja", "--chat-template-file", str(HERE / "tools.jinja")),
        *("--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1"),
        # More threads are slower on a small, busy machine; greedy sampling makes runs repeat.
        *("--threads", "1", "--temp", "0", "--n-predict", "256"),
    ]
    log = CACHE / "server.log"
    with log.open("wb") as output, running(command, stdout=output, stderr=output) as server:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama-server did not start; see {log}")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", nargs="+", help="the command to run, after --")
    command = parser.parse_args().command
    if shutil.which(command[0]) is None:
        parser.error(f"no such program: {command[0]}")
    # As an exception, a SIGTERM unwinds the blocks that stop the children.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    CACHE.mkdir(parents=True, exist_ok=True)
    with serving(install_server(), convert_model()) as url:
        filled = [w.replace("{base_url}", f"{url}/v1").replace("{root_url}", url) for w in command]
        with running(filled) as child:
            return child.wait()


if __name__ == "__main__":
    sys.exit(main())
