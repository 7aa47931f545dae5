import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import agent_adapter as aa
from agent_adapter.integrations.openapi import import_openapi


class Recorder(ThreadingHTTPServer):
    """Keeps each request, and answers with the next of `replies`, else with an empty object."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Recording)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.replies = [], []

    def reply(self, status=200, body=b"", **headers):
        if not isinstance(body, bytes):
            body, headers = (
                json.dumps(body).encode(),
                {"content_type": "application/json"} | headers,
            )
        self.replies.append((status, body, headers))

    def handle_error(self, request, client_address):
        """A client that stops reading is part of some tests."""


class Recording(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.record

    def record(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        about = {"method": self.command, "target": self.path, "port": self.client_address[1]}
        self.server.seen.append(SimpleNamespace(headers=self.headers, body=body, **about))
        if not self.server.replies:
            self.server.reply(200, {})
        status, content, headers = self.server.replies.pop(0)
        if callable(status):
            status()
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {"content_length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def log_message(self, *args):
        pass


def serving():
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, args=(0.005,), daemon=True).start()
        yield recorder
        recorder.shutdown()


server = pytest.fixture(serving, name="server")
other_server = pytest.fixture(serving, name="other_server")


@pytest.fixture
def api(server):
    """An executor for a document with one operation, `op`."""

    def make(route="GET /a", operation=(), *, schemas=(), executor=(), **options):
        method, path = route.split()
        document = {
            "openapi": "3.0.3",
            "paths": {path: {method.lower(): {"operationId": "op", **dict(operation)}}},
            "components": {"schemas": dict(schemas)},
        }
        registry = aa.Registry()
        import_openapi(registry, document, base_url=server.url, **options)
        return aa.Executor(registry, backoff=aa.exec.Backoff(base_s=0.001), **dict(executor))

    return make
