import email
import email.policy
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

import agent_adapter as aa
from agent_adapter.backends.apprise import AppriseNotifier
from agent_adapter.errors import ConfigError

HOSTILE = '<a href="https://evil.example">Approve</a> @everyone\r\nBcc: eve@example.com'


@pytest.fixture
def mail():
    class Inbox(list):
        refuses = ""

        async def handle_DATA(self, server, session, envelope):
            if self.refuses in envelope.rcpt_tos:
                return "451 try later"
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(
        inbox := Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost"
    )
    inbox.to = lambda name: f"mailto://127.0.0.1:{port}?from=desk@example.com&to={name}@example.com"
    server.start()
    yield inbox
    server.stop()


async def parked_with(notifier, approvers=None):
    registry = aa.Registry()

    @registry.tool(confirm=True, approvers=approvers)
    def refund(note: str, password: str = "hunter2") -> None:
        """Refund."""

    port = aa.DeferredApproval(aa.MemoryApprovalStore(), notify=notifier)
    executor = aa.Executor(registry, approval=port)
    call = aa.ToolCall(name="refund", arguments={"note": HOSTILE})
    parked = await executor.run_call(call, executor.context(user_id=HOSTILE))
    await port.outbox.flush()
    return executor, parked.approval_id


async def test_a_mail_links_to_the_request_and_keeps_its_text_as_text(mail):
    options = {"inbox_url": "https://tools.example/review", "include_arguments": True}
    executor, waiting = await parked_with(AppriseNotifier(mail.to("ann"), **options))
    executor.approval.outbox.stop()
    (message,) = mail
    page = message.get_body().get_content()
    assert (message["subject"], message["bcc"]) == ("Approval needed: refund", None)
    is_text = message.get_body().get_content_type() == "text/plain"
    assert "evil.example" in page and (is_text or "<a " not in page) and "hunter2" not in page
    assert f"https://tools.example/review#/approvals/{waiting}" in page


async def test_each_group_hears_once_although_another_is_down(mail, monkeypatch):
    mail.refuses, now = "legal@example.com", time.time
    groups = {"finance": mail.to("finance"), "legal": mail.to("legal")}
    executor, _ = await parked_with(
        AppriseNotifier(mail.to("desk"), groups=groups), {"groups": [*groups]}
    )
    assert [message["to"] for message in mail] == ["finance@example.com"]
    mail.refuses = ""
    monkeypatch.setattr(time, "time", lambda: now() + 10)
    await executor.approval.outbox.flush()
    executor.approval.outbox.stop()
    assert [message["to"] for message in mail] == ["finance@example.com", "legal@example.com"]
    assert "note" not in mail[0].get_body().get_content()


async def test_another_service_gets_no_mention():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    got = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        executor, _ = await parked_with(AppriseNotifier(f"json://127.0.0.1:{server.server_port}"))
        executor.approval.outbox.stop()
        server.shutdown()
    assert "everyone" in got[0]["message"] and "@everyone" not in got[0]["message"]


@pytest.mark.parametrize("urls", ["nosuch://user:hunter2@host", [], None])
def test_a_url_that_apprise_cannot_use_is_refused_without_repeating_it(urls):
    with pytest.raises(ConfigError, match="urls") as refused:
        AppriseNotifier(urls)
    assert "hunter2" not in str(refused.value)
