import json
import threading
from contextlib import ExitStack
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import agent_adapter as aa
from agent_adapter.viewer import make_server, record


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """An executor that parks refunds in `approvals.db`, and is recorded in `runs`."""
    monkeypatch.chdir(tmp_path)
    registry = aa.Registry()

    @registry.tool(parallel_safe=True)
    def echo(text: str) -> str:
        """Echo."""
        return text

    @registry.tool(confirm=True)
    def refund(amount: int, note: str = "") -> str:
        """Refund."""
        executor.paid.append(amount)
        return f"refunded {amount}"

    executor = aa.Executor(registry, approval=aa.DeferredApproval.sqlite("approvals.db"))
    executor.paid = []
    with record(executor, folder="runs", capture_content=True) as executor.recorder:
        yield executor


@pytest.fixture
def viewer(shop):
    """Start a viewer on that folder; its `ask` makes a request as the page does."""
    with ExitStack() as stack:

        def start(**options):
            shop.recorder.flush()
            server = stack.enter_context(make_server("runs", port=0, **options))
            threading.Thread(target=server.serve_forever).start()
            stack.callback(server.shutdown)

            def ask(path, body=None, **headers):
                data = (
                    body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
                )
                headers = {"Authorization": f"Bearer {server.token}", **headers}
                request = Request(server.url.partition("?")[0] + path, data, headers)
                try:
                    reply = build_opener(ProxyHandler({})).open(request)
                except HTTPError as refusal:
                    reply = refusal
                with reply:
                    return reply.status, json.load(reply)

            server.ask = ask
            return server

        yield start
