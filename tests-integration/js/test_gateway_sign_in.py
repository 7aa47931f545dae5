"""The JavaScript MCP client, the gateway and its sources, behind npm's `oidc-provider`."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import agent_adapter as aa

pytest.importorskip("agent_adapter.gateway")
server = pytest.importorskip("agent_adapter.server")
httpx = pytest.importorskip("httpx")
MCPServer = pytest.importorskip("mcp.server").MCPServer
jwt = pytest.importorskip("jwt")

CLI = [sys.executable, "-m", "agent_adapter"]
PAGES = {"openapi": "3.1.0", "info": {"title": "Pages", "version": "1"}}
PAGES["paths"] = {"/reviewer": {"get": {"operationId": "me", "responses": {}}}}


class Client:
    def __init__(self, process):
        self._process = process
        self.token = json.loads(process.stdout.readline())

    def send(self, message):
        print(json.dumps(message), file=self._process.stdin)
        self._process.stdin.flush()
        return json.loads(self._process.stdout.readline())

    def text(self, name):
        return self.send({"name": name})["content"][0]["text"]

    def tools(self):
        return {tool["name"] for tool in self.send({})["tools"]}


class Browser(httpx.Client):
    """One person's. It answers the company's login page, and then the source's, by name."""

    def __init__(self, company, user):
        super().__init__(timeout=30)
        self.company, self.user, self.jars = company, user, {}

    def open(self, url, until="\0"):
        while until not in url:
            is_ours, port = url.startswith(self.company), httpx.URL(url).port
            name = self.user if is_ours else f"{self.user}@source"
            self.cookies = self.jars.get(port)  # as if each server had a host of its own
            reply = self.get(url + f"?user={name}" * ("/interaction/" in url))
            self.jars[port] = self.cookies
            if not reply.is_redirect:
                return reply
            url = str(reply.next_request.url)
        return url


def notes_server(readers):
    notes = MCPServer("notes")
    notes.resource("notes://mine", name="mine")(lambda: "a note")
    app = notes.streamable_http_app()

    async def noting(scope, receive, send):
        if headers := dict(scope.get("headers", ())):
            claims = jwt.decode(headers[b"authorization"][7:], options={"verify_signature": False})
            readers.setdefault(headers.get(b"mcp-method"), set()).add(claims["sub"])
        await app(scope, receive, send)

    return noting


def source_behind(issuer, url, seen, revoked):
    registry = aa.Registry()

    @registry.tool(effects="read")
    def whoami(ctx: aa.ToolContext) -> str:
        """Say whose token this is."""
        return ctx.principal.id

    @registry.tool
    def close_ticket() -> None:
        """Close a ticket."""

    app = server.create_app(registry, authenticate=server.SignIn(issuer, url=url))

    async def noting(scope, receive, send):
        seen.add(token := dict(scope.get("headers", ())).get(b"authorization", b"").decode()[7:])
        await app(scope | {"headers": []} if token in revoked else scope, receive, send)

    return noting


def test_a_client_logs_in_its_groups_decide_its_tools_and_sources_get_its_users_own_token(
    node, oidc, host, tmp_path, monkeypatch, request
):
    request.addfinalizer((stack := ExitStack()).close)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AA_AUDIT_KEY", "a key for the audit log")
    monkeypatch.setenv("AA_LOGIN_KEY", os.urandom(32).hex())
    monkeypatch.setenv("AGENT_ADAPTER_TOKENS", "static=app+group:finance")
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    company = oidc(web=f"{url}/auth/callback")
    theirs = oidc(
        **{name: f"{url}/connect/{name}/callback" for name in ("tickets", "pages", "notes")}
    )
    (source, serve), seen, revoked = host(), set(), set()
    serve(source_behind(theirs, source, seen, revoked))
    (notes, serve), readers = host(), {}
    serve(notes_server(readers))

    def client(name):
        return {"client_id": name, "client_secret": f"{name}'s secret: 100%"}

    def oauth(name, login_as, **more):
        return {"as": login_as, "issuer": theirs, "scopes": "tools", **client(name), **more}

    settings = {
        "sign_in": {
            "issuer": company,
            "url": url,
            "required_scopes": "tools",
            "groups_claim": "realm_access.roles",
            **client("web"),
        },
        "mcpServers": {
            "tickets": {"url": f"{source}/mcp", "oauth": oauth("tickets", "user", list_as="fay")},
            "notes": {"url": f"{notes}/mcp", "oauth": oauth("notes", "user", list_as="service")},
            "books": {"url": f"{source}/mcp", "oauth": oauth("pages", "service")},
        },
        "openapi": {
            "pages": {"document": "pages.json", "base_url": source, "oauth": oauth("pages", "user")}
        },
        "policy": {
            "default": "deny",
            "rules": [
                {"tools": ["tickets_*", "pages_*", "notes_*"], "allow": True},
                {"tools": "books_whoami", "groups": "finance", "allow": True},
            ],
        },
        "refresh_s": 0.5,
    }
    Path("pages.json").write_text(json.dumps(PAGES))
    Path("gateway.yaml").write_text(json.dumps(settings))
    log = Path("gateway.log")
    line = [*CLI, "gateway", f"--port={httpx.URL(url).port}"]
    gateway = stack.enter_context(subprocess.Popen(line, stderr=stack.enter_context(log.open("w"))))
    stack.callback(gateway.terminate)

    def until(check):
        deadline = time.monotonic() + 60
        while not check():
            assert gateway.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def link_in(text):
        return re.search(r"open (http\S+)", text)[1]

    def logged_in(user, mode):
        line = [node.program, Path(__file__).with_name("oidc_client.mjs"), mode, f"{url}/mcp", user]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = stack.enter_context(subprocess.Popen(line, **pipes))
        return Client(process), stack.enter_context(Browser(company, user))

    until(lambda: "running on" in log.read_text())
    (fay, fays), (sam, sams) = logged_in("fay", "auto"), logged_in("sam", "legacy")
    assert "tickets is connected for fay" in fays.open(link_in(log.read_text())).text
    subprocess.run([*CLI, "gateway", "lock", "--yes"], check=True, capture_output=True)
    everyones = {"tickets_whoami", "tickets_close_ticket", "pages_me"}
    until(lambda: sam.tools() == everyones)
    assert fay.tools() == everyones | {"books_whoami"}
    assert fay.text("books_whoami") == "pages"
    assert "is denied" in sam.text("books_whoami")

    # Sam is asked to connect, before anyone is asked to approve. Fay cannot finish it for him.
    link = link_in(sam.text("tickets_close_ticket"))
    assert "made for another user" in fays.open(link).text
    assert "another user began it" in fays.open(sams.open(link, until=f"{theirs}/auth?")).text
    assert link_in(sam.text("tickets_whoami")) == link
    assert "tickets is connected for sam" in sams.open(link).text
    assert [fay.text("tickets_whoami"), sam.text("tickets_whoami")] == ["fay@source", "sam@source"]
    sams.open(link_in(sam.text("pages_me")))
    assert json.loads(sam.text("pages_me"))["id"] == "sam@source"
    assert "must first connect" in fay.text("pages_me")
    sams.open(link_in(sam.send({"uri": "notes://mine"})["refused"]))
    assert sam.send({"uri": "notes://mine"})["contents"][0]["text"] == "a note"
    assert readers[b"resources/read"] == {"sam@source"}

    for _ in range(2):  # the second refresh works only with the token that the first was given
        revoked |= seen
        assert [sam.text("tickets_whoami"), fay.text("books_whoami")] == ["sam@source", "pages"]
        assert json.loads(sam.text("pages_me"))["id"] == "sam@source"
    assert seen.isdisjoint({fay.token, sam.token})

    def status(token):
        return httpx.get(f"{url}/tools", headers={"Authorization": f"Bearer {token}"}).status_code

    claims = jwt.decode(fay.token, options={"verify_signature": False})
    unsigned = jwt.encode(claims, None, "none")
    grant = {"grant_type": "client_credentials", "scope": "tools"} | client("web")
    for_others, brief = (
        httpx.post(f"{company}/token", data=grant | {"resource": it}).json()["access_token"]
        for it in (source, f"{url}/")
    )
    assert [*map(status, [fay.token, "static", unsigned, for_others])] == [200, 200, 401, 401]
    until(lambda: status(brief) == 401)

    gateway.terminate()
    gateway.wait()
    exported = subprocess.run([*CLI, "audit", "export"], capture_output=True, text=True).stdout
    entries = [json.loads(line) for line in exported.splitlines()]
    failed = [entry["data"]["reason"] for entry in entries if entry["action"] == "login.failed"]
    assert failed == [*["wrong-account"] * 2, "wrong-algorithm", "wrong-audience", "expired"]
    assert "approval.requested" not in exported
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert [token for token in {*seen, fay.token} if token and token.encode() in written] == []
