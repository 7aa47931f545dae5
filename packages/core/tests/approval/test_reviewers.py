import base64
import io
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import BaseModel
from standardwebhooks import Webhook

import agent_adapter as aa
from agent_adapter.approval import ConsoleApproval, WebhookNotifier, verify_webhook
from agent_adapter.errors import ApprovalExpired, ConfigError, Unauthorized
from agent_adapter.exec.checkpoints import MemoryCheckpointStore
from agent_adapter.flow import Worker
from agent_adapter.tracing import EventLog

SECRET = "whsec_" + base64.b64encode(b"k" * 24).decode()
REFUND = aa.ToolCall(name="refund", arguments={"order": "A"}, id="1")


async def at_console(shop, typed, order="A"):
    shown = io.StringIO()
    port = ConsoleApproval(input=io.StringIO(typed), output=shown, decided_by="ann")
    call = aa.ToolCall(name="refund", arguments={"order": order})
    executor = aa.Executor(shop.registry, approval=port)
    return await executor.run_call(call, executor.context(user_id=order)), shown.getvalue()


@pytest.mark.parametrize(
    ("typed", "amounts"),
    [("Y\n", [10]), ("\n", []), ("", []), ("yep\nno\n", []), ('e\n[1]\ne\n{"amount": 3}\n', [3])],
)
async def test_only_a_clear_yes_at_the_console_approves(shop, typed, amounts):
    await at_console(shop, typed)
    assert [amount for *_, amount in shop.done] == amounts


async def test_a_calls_text_cannot_drive_the_reviewers_terminal(shop):
    result, shown = await at_console(shop, "no too much\n", "é\x1b[2J\r\x9b\u202e\nWhy: fine")
    assert all(line.isprintable() and not line.startswith("Why") for line in shown.split("\n"))
    assert "é" in shown and "too much" in result.text


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.got.append((body, dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def parking(shop, store, **options):
    return aa.Executor(shop.registry, approval=aa.DeferredApproval(store, **options))


async def test_a_parked_call_is_posted_once_with_a_standard_signature(shop, approvals, receiver):
    receiver.statuses = [503]
    executor = parking(shop, approvals, notify=WebhookNotifier(receiver.url, SECRET))
    for _ in range(2):
        parked = await executor.run_call(REFUND, executor.context("r"))
    await executor.approval.outbox.flush()
    _, (body, headers) = receiver.got
    sent = Webhook(SECRET).verify(body, headers)
    assert sent == verify_webhook(body, headers, SECRET)
    assert sent["data"]["approval_id"] == parked.approval_id and "arguments" not in sent["data"]
    for tampered in [(body + b" ", headers, SECRET), (body, {}, SECRET), (body, headers, "x" * 16)]:
        with pytest.raises(Unauthorized, match="signature"):
            verify_webhook(*tampered)
    with pytest.raises(Unauthorized, match="too old"):
        verify_webhook(body, headers, SECRET, tolerance_s=0)


@pytest.mark.parametrize("status", [302, 307, 404])
async def test_a_call_stays_parked_when_the_notifier_fails(shop, receiver, caplog, status):
    receiver.statuses = [status]
    notify = WebhookNotifier(receiver.url, SECRET, include_arguments=True)
    executor = parking(shop, aa.MemoryApprovalStore(), notify=notify)
    parked = await executor.run_call(REFUND)
    await executor.approval.outbox.flush()
    executor.approval.outbox.stop(0)
    (body, _), *again = receiver.got
    assert {sent for sent, _ in again} <= {body}
    assert json.loads(body)["data"]["arguments"]["order"] == "A"
    assert "notifying" in caplog.text and (await executor.resume(parked.approval_id, True)).ok


@pytest.mark.parametrize("given", [("file:///x", SECRET), ("https://x", "short"), (None, SECRET)])
def test_a_webhooks_settings_are_checked(given):
    with pytest.raises(ConfigError, match="webhook"):
        WebhookNotifier(*given)


@pytest.fixture
def an_hour_passes(monkeypatch):
    now = time.time
    return lambda: monkeypatch.setattr(time, "time", lambda: now() + 3600)


@pytest.mark.parametrize("late", ["decide", "resume", "store", None])
async def test_an_expired_request_can_only_be_denied(shop, approvals, an_hour_passes, late):
    executor = parking(shop, approvals, expires_after_s=60)
    parked = await executor.run_call(REFUND, executor.context("r"))
    an_hour_passes()
    answer = {"decide": executor.decide, "resume": executor.resume, "store": approvals.decide}
    for _ in range(2 if late else 0):
        with pytest.raises(ApprovalExpired):
            await answer[late](parked.approval_id, aa.Decision(approved=True))
    result = await executor.run_call(REFUND, executor.context("r"))
    assert result.status == "denied" and "expired" in result.text
    assert shop.done == [] and await executor.pending() == []


async def test_a_decision_in_time_outlasts_the_deadline(shop, approvals, an_hour_passes):
    executor, log = parking(shop, approvals, expires_after_s=60), EventLog()
    executor.add_sink(log)
    parked = await executor.run_call(REFUND)
    await executor.decide(parked.approval_id, True, decided_by="ann")
    assert log.of_type("approval.stored")[0].data["decided_by"] == "ann"
    an_hour_passes()
    assert (await executor.resume(parked.approval_id)).ok


async def test_expired_requests_leave_the_list_and_give_up_their_places(shop, an_hour_passes):
    executor = parking(shop, aa.MemoryApprovalStore(max_records=2), expires_after_s=60)
    await executor.run_call(REFUND)
    await executor.run_call(REFUND)
    an_hour_passes()
    fresh = await executor.run_call(REFUND)
    assert [record.approval_id for record in await executor.pending(limit=1)] == [fresh.approval_id]


async def test_a_worker_ends_a_run_whose_pause_expired(shop, an_hour_passes):
    class State(BaseModel):
        pass

    told = []
    executor = parking(shop, aa.MemoryApprovalStore(), expires_after_s=60, notify=told.append)
    runner = aa.FlowRunner(executor, checkpoints=MemoryCheckpointStore(), checkpoint_key=b"k" * 16)
    flow = aa.Flow("f", state=State).node("act", lambda state: None, pause=True).end("act")
    await runner.run(flow, State())
    assert await Worker(runner, [flow]).run_once() == []
    an_hour_passes()
    assert [result.status for result in await Worker(runner, [flow]).run_once()] == ["denied"]
    assert [request.tool for request in told] == ["act"]
