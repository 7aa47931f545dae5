"""Chromium signs in to the inbox and the viewer through npm's `oidc-provider`."""

import itertools
import json
import socket
import subprocess
import sys

import pytest

import agent_adapter as aa
from agent_adapter.tracing import CallbackEventSink

server = pytest.importorskip("agent_adapter.server")
pytest.importorskip("agent_adapter.gateway")
httpx = pytest.importorskip("httpx")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

OPTIONS = {
    "required_scopes": "tools",
    "groups_claim": "realm_access.roles",
    "approver_groups": "reviewers",
    "client_id": "web",
    "client_secret": "web's secret: 100%",
}


def log_in(page, user):
    page.get_by_label("User", exact=True).fill(user)
    page.keyboard.press("Enter")


def test_a_reviewer_signs_in_to_the_inbox_on_any_replica_and_out(oidc, host, shop, page, tmp_path):
    origin, serve = host()
    url, events = f"{origin}/v1", []
    issuer = oidc(web=f"{url}/auth/callback")

    def replica():
        state, sink = tmp_path / "state.db", CallbackEventSink(events.append)
        executor = aa.Executor(shop.registry, state=state, sink=sink)
        login = server.SignIn(issuer, url=url, tokens={"static": aa.Principal("app")}, **OPTIONS)
        return server.create_app(shop.registry, executor=executor, authenticate=login, prefix="/v1")

    replicas = itertools.cycle([replica(), replica()])

    async def balancer(scope, receive, send):
        if scope["type"] == "http":
            await next(replicas)(scope, receive, send)

    serve(balancer)
    call = {"json": {"arguments": {"order": "A1"}}, "headers": {"Authorization": "Bearer static"}}
    parked = httpx.post(f"{url}/tools/refund/call", **call).json()["approval_id"]
    decision = f"{url}/approvals/{parked}/decision"

    page.goto(f"{url}/review")
    page.get_by_role("button", name="Sign in with your account").click()
    log_in(page, "sam")
    expect(page.get_by_text("Signed in as sam")).to_be_visible()
    assert page.request.post(decision, data={"approved": True}).status == 403
    page.get_by_role("button", name="Sign out").click()

    expect(page.get_by_role("button", name="Sign in with your account")).to_be_visible()
    page.goto(f"{url}/review?opened=from-a-message#/approvals/{parked}")
    page.get_by_role("button", name="Sign in with your account").click()
    log_in(page, "rita")  # the issuer asks again, though sam's session there lives on
    expect(page.get_by_text("Signed in as rita")).to_be_visible()
    assert page.url == f"{url}/review#/approvals/{parked}"
    assert page.evaluate("document.cookie") == ""
    cookie = {"Cookie": "; ".join(f"{c['name']}={c['value']}" for c in page.context.cookies(url))}
    for foreign in ({}, {"Authorization": "Bearer any"}):
        headers = cookie | foreign | {"Origin": "https://other.example"}
        assert httpx.post(decision, json={"approved": True}, headers=headers).is_client_error
    assert shop.done == []

    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator(".approval").get_by_role("status")).to_contain_text("rita")
    assert shop.done == [("refund", "A1", 10)]
    assert httpx.get(f"{url}/reviewer", headers=cookie).status_code == 200
    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert [httpx.get(f"{url}/reviewer", headers=cookie).status_code for _ in "ab"] == [401, 401]

    # A login that another browser began.
    with httpx.Client() as other:
        begun = other.get(f"{url}/auth/login").headers["location"]
    page.goto(begun)
    expect(page.get_by_text("this login is too old, or began elsewhere")).to_be_visible()
    assert [e.data["reason"] for e in events if e.type == "login.failed"][-1] == "wrong-state"


def test_only_approvers_open_the_viewer_and_they_decide_as_themselves(
    oidc, shop, page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AA_AUDIT_KEY", "a key for the audit log")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, cli = f"http://127.0.0.1:{port}", [sys.executable, "-m", "agent_adapter"]
    sign_in = {"issuer": oidc(web=f"{url}/auth/callback"), "url": "https://tools.example.com"}
    settings = {"sign_in": sign_in | OPTIONS, "state": "state.db", "python": "unused:tools"}
    (tmp_path / "gateway.yaml").write_text(json.dumps(settings))
    executor = aa.Executor(shop.registry, state="state.db")
    with pytest.raises(aa.ApprovalPending) as parked:
        executor.run_sync("refund", {"order": "A1"})

    line = [*cli, "gateway", "ui", f"--port={port}"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            page.goto(viewer.stdout.readline().split()[-1])
            log_in(page, "sam")
            expect(page.get_by_text("only approvers may open it")).to_be_visible()
            assert page.request.get(f"{url}/api/runs").status == 403
            page.goto(f"{url}/auth/logout")
            log_in(page, "rita")
            page.get_by_role("link", name="Approvals").click()
            page.locator(".requests a").click()
            page.get_by_role("button", name="Approve", exact=True).click()
            expect(page.locator(".approval").get_by_role("status")).to_contain_text("rita")
            page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_label("User", exact=True)).to_be_visible()
            assert page.request.get(f"{url}/api/runs").status == 401
            assert httpx.get(f"{url}/auth/callback?code=made-up").status_code == 401
        finally:
            viewer.terminate()
    assert executor.resume_sync(parked.value.approval_id).ok
    subprocess.run([*cli, "audit", "verify", "--sealed"], check=True)
    exported = subprocess.run([*cli, "audit", "export"], capture_output=True, text=True).stdout
    assert "wrong-state" in exported
    assert "approval.stored" in exported
