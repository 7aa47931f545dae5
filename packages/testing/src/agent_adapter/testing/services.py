"""Real Redis, Postgres and DynamoDB-compatible servers for tests, on free loopback ports."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import pytest

__all__ = ["Server", "dynamodb_server", "pgbouncer_server", "postgres_server", "redis_server"]

_HOST = "127.0.0.1"
_DEADLINE_S = 90.0
# One thread, since moto's conditional writes are not atomic with more.
_MOTO = """
import logging, sys
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
logging.getLogger("werkzeug").setLevel(logging.ERROR)
app = DomainDispatcherApplication(create_backend_app)
make_server(sys.argv[1], int(sys.argv[2]), app, threaded=False).serve_forever()
"""
_PGBOUNCER = """
[databases]
postgres = host={0} port={1} user=postgres pool_mode=transaction pool_size=2
[pgbouncer]
listen_addr = {0}
listen_port = {2}
unix_socket_dir =
auth_type = any
"""


class Server:
    """A server process at `url`. Redis and Postgres keep their data and port over a restart."""

    def __init__(
        self,
        url: str,
        command: Sequence[object],
        folder: Path,
        is_ready: Callable[[], bool],
        *,
        crash: int = signal.SIGKILL,
        account: dict[str, Any] | None = None,
    ) -> None:
        self.url = url
        self._command = list(map(str, command))
        self._folder = folder
        self._is_ready = is_ready
        self._crash = crash
        self._account = account or {}
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start it, if it is stopped, and wait until it answers."""
        if self._process is not None:
            return
        log = self._folder / "server.log"
        with log.open("ab") as output:
            self._process = process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self._account,
            )
        deadline = time.monotonic() + _DEADLINE_S
        while not self._is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"{self._command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        """End it as a crash would, with no chance to save anything."""
        process, self._process = self._process, None
        if process is not None:
            process.send_signal(self._crash)
            process.wait(_DEADLINE_S)

    def restart(self) -> None:
        """`stop`, then `start`."""
        self.stop()
        self.start()


@contextmanager
def redis_server(*settings: str) -> Iterator[Server]:
    """Redis that keeps every write; its `url` is `redis://127.0.0.1:PORT/0`.

    `settings` are more arguments for `redis-server`, such as `"--appendonly", "no"`.
    """
    program = shutil.which("redis-server") or _missing("redis-server", "apt install redis-server")
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="redis-") as folder:
        command = [program, "--bind", _HOST, "--port", port, "--dir", folder, "--save", ""]
        command += ["--appendonly", "yes", "--appendfsync", "always", *settings]
        url = f"redis://{_HOST}:{port}/0"
        yield from _running(
            Server(url, command, Path(folder), lambda: _reply(port, b"PING\r\n") == b"+PONG")
        )


@contextmanager
def postgres_server(*settings: str) -> Iterator[Server]:
    """Postgres; its `url` is `postgresql://postgres@127.0.0.1:PORT/postgres`.

    `settings` are more arguments for `postgres`, such as `"-c", "fsync=off"`.
    """
    programs, port = _postgres_programs(), _free_port()
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        account = _unprivileged_owner(folder)
        data = Path(folder, "data")
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        made = subprocess.run(
            [programs / "initdb", "-D", data, *options], cwd=folder, capture_output=True, **account
        )
        if made.returncode:
            pytest.fail(f"initdb failed:\n{made.stderr.decode(errors='replace')}")

        def is_ready() -> bool:
            probe = [str(programs / "pg_isready"), "-q", "-U", "postgres", "-h", _HOST]
            return subprocess.run([*probe, "-p", str(port)]).returncode == 0

        command = [programs / "postgres", "-D", data, "-h", _HOST, "-p", port, "-k", ""]
        command += settings
        url = f"postgresql://postgres@{_HOST}:{port}/postgres"
        yield from _running(
            Server(url, command, Path(folder), is_ready, crash=signal.SIGQUIT, account=account)
        )


@contextmanager
def pgbouncer_server(postgres: Server) -> Iterator[Server]:
    """PgBouncer in transaction mode, with two connections to `postgres`."""
    found = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    program, port = found or _missing("PgBouncer", "apt install pgbouncer"), _free_port()
    with tempfile.TemporaryDirectory(prefix="pgbouncer-") as folder:
        account, settings = _unprivileged_owner(folder), Path(folder, "pgbouncer.ini")
        settings.write_text(_PGBOUNCER.format(_HOST, urlsplit(postgres.url).port, port))
        url, asks_for_tls = (
            f"postgresql://postgres@{_HOST}:{port}/postgres",
            b"\0\0\0\x08\x04\xd2\x16/",
        )
        yield from _running(
            Server(
                url,
                [program, settings],
                Path(folder),
                lambda: bool(_reply(port, asks_for_tls)),
                account=account,
            )
        )


@contextmanager
def dynamodb_server() -> Iterator[Server]:
    """moto, which takes any credentials; its `url` is the `endpoint_url` for a client."""
    if not (find_spec("moto") and find_spec("flask")):
        _missing("moto", 'pip install "moto[server]"')
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="moto-") as folder:
        command = [sys.executable, "-c", _MOTO, _HOST, port]
        probe = b"GET /moto-api/data.json HTTP/1.0\r\nHost: localhost\r\n\r\n"
        url = f"http://{_HOST}:{port}"
        yield from _running(
            Server(url, command, Path(folder), lambda: _reply(port, probe) == b"HTTP/")
        )


def _running(server: Server) -> Iterator[Server]:
    try:
        server.start()
        yield server
    finally:
        server.stop()


def _missing(program: str, command: str) -> NoReturn:
    message = f"this test needs {program}: get it with `{command}`"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message)
    pytest.skip(message)


def _postgres_programs() -> Path:
    # Debian keeps them off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(found or _missing("Postgres", "apt install postgresql")).resolve().parent


def _unprivileged_owner(folder: str) -> dict[str, Any]:
    """The `Popen` options of an account that owns `folder`; Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    shutil.chown(folder, "nobody")
    import pwd  # not on Windows

    return {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": []}


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((_HOST, 0))
        return int(listener.getsockname()[1])


def _reply(port: int, request: bytes) -> bytes:
    try:
        with socket.create_connection((_HOST, port), timeout=_DEADLINE_S) as connection:
            connection.sendall(request)
            return connection.recv(5)
    except OSError:
        return b""
