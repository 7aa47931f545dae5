"""What a platform team sets up around the gateway: monitoring, the audit feed and notifiers."""

import json
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from agent_adapter.audit import search
from agent_adapter.errors import ConfigError
from agent_adapter.gateway._loading import load_settings
from agent_adapter.gateway._notifying import notifiers
from agent_adapter.review import verify_webhook

Slack = runpy.run_path(Path(__file__).parents[2] / "slack/tests/stand_in.py")["Slack"]
SECRET = "a-secret-for-the-webhook"
TOOLS = '''
import logging, os
import agent_adapter as aa

registry = aa.Registry()

@registry.tool(effects="read")
def look() -> str:
    """Look."""
    logging.getLogger("shop").warning("two\\nlines with %s", os.environ["HOOK_SECRET"])
    return "seen"

@registry.tool(confirm=True)
def refund() -> str:
    """Refund."""
    return "refunded"
'''


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts[self.path].put((body, dict(self.headers)))
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def day(new_home):
    """A gateway's day: a read, a call of no tool, and a refund that is approved in Slack."""
    with (
        new_home(AGENT_ADAPTER_TOKENS="t=ray", HOOK_SECRET=SECRET) as home,
        ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver,
        Slack() as slack,
    ):
        posts = receiver.posts = {path: SimpleQueue() for path in ("/hook", "/traces", "/logs")}
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        at, state = f"http://127.0.0.1:{receiver.server_port}", f"sqlite:///{Path.cwd()}/state.db"
        Path("tools.py").write_text(TOOLS)
        chat = {"token": "x", "signing_secret": slack.secret, "channel": "#refunds"}
        chat |= {"api_url": slack.url, "users": {"U1": {"id": "ann", "groups": "finance"}}}
        rule = {"tools": "refund", "confirm": True, "approvers": {"groups": ["finance"]}}
        home.write(
            python=["tools.py:registry"],
            state=state,
            logs="json",
            metrics={"port": 0},
            traces={"url": f"{at}/traces"},
            audit={"keep_days": 30, "file": "siem.jsonl", "otlp": {"url": f"{at}/logs"}},
            record={"keep_runs": 5},
            policy={"rules": [rule]},
            approvals={
                "notify": {
                    "slack": chat,
                    "webhook": {"url": f"{at}/hook", "secret": "${HOOK_SECRET}"},
                }
            },
        )
        with (
            home.serving() as url,
            httpx2.Client(base_url=url, headers={"Authorization": "Bearer t"}) as ray,
        ):
            for tool in ("look", "made-up"):
                ray.post(f"/tools/{tool}/call", json={})
            approval_id = ray.post("/tools/refund/call", json={}).json()["approval_id"]
            hook = posts["/hook"].get(timeout=30)
            while not slack.messages:
                ray.get("/readyz")
            clicks = [
                httpx2.post(
                    f"{url}/slack", **slack.click(slack.messages[0], "Approve", "U1", **how)
                )
                for how in ({"secret": "wrong"}, {})
            ]
            resumed = ray.post(f"/approvals/{approval_id}/resume")
            metrics = httpx2.get(re.search(r"http://\S+/metrics", home.said)[0]).text
            home.process.terminate()
            log = home.said + home.process.stderr.read()
        receiver.shutdown()
        yield SimpleNamespace(**locals())


def test_a_request_reaches_the_webhook_and_is_approved_in_slack(day):
    assert verify_webhook(*day.hook, SECRET)["type"] == "approval.requested"
    assert [click.status_code for click in day.clicks] == [401, 200]
    assert "refunded" in day.resumed.text


def test_metrics_count_calls_and_take_no_label_from_a_caller(day):
    samples = [s for family in text_string_to_metric_families(day.metrics) for s in family.samples]
    calls = {
        (s.labels["tool"], s.labels["status"]): s.value
        for s in samples
        if s.name == "agent_adapter_calls_total"
    }
    assert calls["look", "ok"] == calls["refund", "ok"] == calls["refund", "pending"] == 1
    assert not re.search("made-up|ray", day.metrics)


def test_each_line_of_the_log_is_json_without_secrets(day):
    lines = {line["logger"]: line for line in map(json.loads, day.log.splitlines())}
    assert lines["shop"]["message"] == "two\nlines with ${HOOK_SECRET}"
    assert lines["uvicorn.error"]["level"] == "INFO"


def test_the_collector_gets_a_span_for_each_call(day):
    names = set()
    while not day.posts["/traces"].empty():
        sent = ExportTraceServiceRequest.FromString(day.posts["/traces"].get()[0])
        names |= {s.name for r in sent.resource_spans for c in r.scope_spans for s in c.spans}
    assert {"execute_tool look", "execute_tool refund"} <= names


def test_the_audit_log_is_in_the_shared_store_and_in_the_feeds(day):
    (row,) = search(day.state, tool="refund", names=day.state)
    assert (row.caller, row.decision, list(row.decided_by)) == ("ray", "approved", ["ann"])
    assert not Path(".agent_adapter/audit").exists()
    fed = [json.loads(line) for line in Path("siem.jsonl").read_text().splitlines()]
    assert ("ray", "look") in {(entry.get("caller_name"), entry.get("tool")) for entry in fed}
    assert json.loads(day.posts["/logs"].get(timeout=1)[0])["resourceLogs"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"audit": {"keep_day": 3}}, "did you mean 'keep_days'"),
        ({"audit": "sometimes"}, "true, false, or a mapping"),
        ({"audit": {"syslog": "host:514"}}, "udp://host:514"),
        ({"approvals": {"notify": {"apprise": {"urls": "nowhere"}}}}, "Apprise"),
    ],
)
def test_check_names_a_bad_setting(home, settings, said):
    Path("tools.py").write_text(TOOLS)
    home.write(python=["tools.py:registry"], **settings)
    with pytest.raises(ConfigError, match=said):
        home.run("check")


def test_the_deployment_page_has_a_file_that_loads(monkeypatch):
    file = Path(__file__).parents[3] / "docs/examples/gateway_team.yaml"
    for name in re.findall(r"\$\{(\w+)", file.read_text()):
        monkeypatch.setenv(name, "a-long-enough-value")
    assert list(notifiers(load_settings(file).approvals.notify)) == ["slack"]
