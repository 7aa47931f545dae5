"""A small threaded HTTP/1.1 server on loopback that stops at once."""

from __future__ import annotations

import gzip
import json
import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any


class Exchange(BaseHTTPRequestHandler):
    """One connection, with the ways to answer its current request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def do_POST(self) -> None:
        self.server.serve(self, self._read_body())

    do_GET = do_HEAD = do_PUT = do_DELETE = do_POST

    def handle(self) -> None:
        with suppress(OSError):  # the client left, or the server stopped
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the tests' output clean."""

    def send_json(
        self, status: int, body: Any, headers: Mapping[str, str] | None = None, *, cut: bool = False
    ) -> None:
        """Send `body`; with `cut`, the connection is lost halfway through it."""
        data = json.dumps(body).encode()
        length = {"content-length": str(len(data))}
        self._start(status, {"content-type": "application/json", **length, **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut

    def send_events(self, frames: Iterable[str], *, cut: bool = False) -> None:
        """Send server-sent events; with `cut`, the connection is lost after the last."""
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for frame in map(str.encode, frames):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))
        if not cut:
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection |= cut

    def _start(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _read_body(self) -> bytes:
        if "chunked" in self.headers.get("transfer-encoding", "").lower():
            chunks = []
            while size := int(self.rfile.readline().partition(b";")[0].strip() or b"0", 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            body = b"".join(chunks)
        else:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
        return gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body


class Listener(ThreadingTCPServer):
    """Calls `serve(exchange, body)` for each request, from the moment it is made."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self, serve: Callable[[Exchange, bytes], None]) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.serve = serve
        self.stopping = threading.Event()
        self._open: set[socket.socket] = set()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._accept, name="scripted-server", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Close the port and every connection, and wait for their handlers."""
        self.stopping.set()
        with suppress(OSError):  # wakes the accepting thread
            socket.create_connection(self.socket.getsockname(), timeout=1).close()
        self._thread.join()
        self.server_close()
        with self._changed:
            for connection in self._open:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._changed.wait_for(lambda: not self._open, timeout=5)

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._changed:
            self._open.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self._changed:
            super().shutdown_request(request)
            self._open.discard(request)
            self._changed.notify_all()

    def _accept(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()
