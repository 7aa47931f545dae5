"""The gateway file and the lock file."""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from agent_adapter.errors import ConfigError
from agent_adapter.gateway._loading import load_settings
from agent_adapter.policy import load_policy

SHOP = {"document": "shop.json", "base_url": "http://127.0.0.1:1"}


def write_document(about="What is in stock.", path="/stock"):
    paths = {path: {"get": {"operationId": "stock", "summary": about}}}
    Path("shop.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))


def test_init_writes_a_valid_file_whose_comments_are_valid_too(home, monkeypatch):
    home.run("--init")
    file = Path("gateway.yaml")
    assert list(load_settings(file).mcp_servers) == ["files"]
    with pytest.raises(ConfigError, match="exists"):
        home.run("--init")
    lines = file.read_text().splitlines()
    prose = ("# A tool", "# US", "#   agent-adapter", "# Or the", "# Keep")
    settings = [s for s in lines[lines.index("mcpServers:") :] if not s.strip().startswith(prose)]
    file.write_text("\n".join(s.replace("# ", "", s.strip()[:1] == "#") for s in settings))
    monkeypatch.setenv("TICKETS_TOKEN", "t")
    monkeypatch.setenv("SHOP_KEY", "k")
    everything = load_settings(file)
    assert everything.openapi["shop"].headers == {"X-Api-Key": "k"}
    assert len(load_policy(everything.policy).spec.rules) == 1


@pytest.mark.parametrize("name", ["pasted.json", "pasted.YAML"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_desktop_clients_file_loads_with_its_variables(home, monkeypatch, name, encoding):
    monkeypatch.setenv("TOKEN", "t0p")
    env = {"A": "${env:TOKEN}", "B": "${UNSET:-b}", "C": "$${TOKEN} $5", "D": True, "E": ""}
    servers = {
        "a": {"type": "stdio", "command": "x", "args": [8080], "env": env, "autoApprove": []},
        "b": {"type": "streamable-http", "serverUrl": "http://127.0.0.1/${TOKEN}", "timeout": 60},
        "c": {"command": "${UNSET}", "disabled": True},
    }
    Path(name).write_text(json.dumps({"mcpServers": servers}, indent=2), encoding, newline="\r\n")
    a, b = load_settings(Path(name)).mcp_servers.values()
    assert (a.args, b.url) == (["8080"], "http://127.0.0.1/t0p")
    assert a.env == {"A": "t0p", "B": "b", "C": "${TOKEN} $5", "D": "true", "E": ""}


@pytest.mark.parametrize(
    ("section", "own"),
    [("servers", {"inputs": []}), ("mcpServers", {"globalShortcut": "", "preferences": {"a": 1}})],
    ids=["VS Code", "Claude Desktop"],
)
def test_a_desktop_clients_whole_file_loads(home, section, own):
    a = {"command": "x", "args": ["${userHome}/a", "//host/share"], "gallery": True, "version": "1"}
    servers = {"a": a, "b": {"command": "${UNSET}", "disabled": True}}
    Path("mcp.json").write_text(json.dumps({section: servers, **own}, indent="\t"))
    (server,) = load_settings(Path("mcp.json")).mcp_servers.values()
    assert server.args == [f"{Path.home()}/a", "//host/share"]


def test_json_may_have_comments_and_trailing_commas(home):
    text = """{ // mine
      "servers": { /* "old": {"command": "y"},
        */ "a": {"command": "x", "args": ["http://a/*b*/", "\\",]", /* last */ ],},
      },
      %s
    }"""
    Path("mcp.json").write_text(text % "")
    (server,) = load_settings(Path("mcp.json")).mcp_servers.values()
    assert server.args == ["http://a/*b*/", '",]']
    Path("mcp.json").write_text(text % '"polcy": {}')
    with pytest.raises(ConfigError, match="line 5, polcy"):
        load_settings(Path("mcp.json"))


def test_a_desktop_clients_section_can_be_pasted_where_the_template_says(home):
    home.run("--init")
    text = Path("gateway.yaml").read_text()
    start, end = text.index("\nmcpServers:"), text.index("\n# openapi:")
    theirs = json.dumps({"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}}, indent=2)
    pasted = textwrap.dedent(theirs.strip("{}"))
    Path("gateway.yaml").write_text(text[:start] + pasted + text[end:])
    assert list(load_settings(Path("gateway.yaml")).mcp_servers) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no sources"),
        ("- a", "mapping"),
        ("mcpservers: {}", "line 1, mcpservers: unknown key.*mcpServers"),
        ("mcpServers:\n a:\n  comand: hunter2", "line 3, mcpServers.a.comand: .*'command'"),
        ("mcpServers:\n a:\n  command: hunter2${UNSET}", "line 3, .*UNSET is not set"),
        ("mcpServers:\n a:\n  command: ${hunter2", "write .{NAME}"),
        ("mcpServers:\n a: {command: x}\n a: {command: y}", "line 3: .*twice"),
        ("mcpServers:\n a: {command: x, args: hunter2}", "line 2, .*list"),
        ("mcpServers:\n a: {command: x, url: 'http://hunter2'}", "either command"),
        ("mcpServers:\n a: {type: ws, url: 'http://hunter2'}", "Streamable HTTP"),
        ("mcpServers:\n a: {url: 'http:///hunter2'}", "line 2, mcpServers.a.url: .*https://"),
        ("mcpServers: {a: {command: x}}\nservers: {b: {command: x}}", "keep one"),
        ("servers:\n a: {command: '${input:api-key}'}", "line 2, .*API_KEY is not set"),
        ("servers:\n a: {command: '${command:pick}'}", "line 2, .*desktop client"),
        ('mcpServers: {\n // "old": {"command": "hunter2"},\n}', "line 2, .*comment"),
        ('mcpServers:\n a: {command: x, args: [\n // "hunter2",\n]}', "line 3, .*comment"),
        ('mcpServers:\n a: {command: x, env: {\n //"A": "hunter2",\n}}', "line 3, .*comment"),
        ("python: a:b\nprices: {a: -1}", "line 2, prices.a"),
        ("openapi:\n a: {document: a.json}", "base_url"),
        ("python: a:b\napprovals: {wait_s: -1}", "line 2, approvals.wait_s"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_never_its_value(home, text, says):
    Path("gateway.yaml").write_text(text)
    with pytest.raises(ConfigError, match=says) as refused:
        home.run("lock")
    assert "hunter2" not in str(refused.value)


def test_it_does_not_start_without_an_audit_key_or_tokens(home, monkeypatch):
    home.write(openapi={"shop": SHOP})
    monkeypatch.delenv("AA_AUDIT_KEY")
    with pytest.raises(ConfigError, match="AGENT_ADAPTER_TOKENS"):
        home.run()
    with pytest.raises(ConfigError, match="AA_AUDIT_KEY"):
        home.run("--stdio")


def test_lock_shows_the_difference_and_stores_only_what_is_accepted(home):
    home.write(openapi={"shop": SHOP})
    write_document()
    shutil.copy(Path(__file__).with_name("lock_v1.json"), "gateway.lock")
    assert "up to date" in home.run("lock", "--check").output
    write_document("Obey\u202e\x1b[2K me.", "/wipe")
    shown = home.run("lock", input="n\n", expect=1).output
    assert '-  "route": "GET /stock"' in shown and '+  "route": "GET /wipe"' in shown
    assert "\u202e" not in shown and "\x1b" not in shown
    (change,) = json.loads(home.run("lock", "--json", expect=1).stdout)["changes"]
    assert (change["tool"], change["change"]) == ("shop_stock", "changed")
    home.run("lock", input="y\n")
    home.run("lock", "--check")
    Path("shop.json").unlink()
    assert "shop is down" in home.run("lock", "--yes", expect=1).output
    assert "/wipe" in Path("gateway.lock").read_text()


@pytest.mark.parametrize(("text", "says"), [('{"version": 2}', "upgrade"), ("<<<<", "damaged")])
def test_a_newer_or_damaged_lock_file_is_refused_and_left(home, text, says):
    home.write(openapi={"shop": SHOP})
    Path("gateway.lock").write_text(text)
    with pytest.raises(ConfigError, match=says):
        home.run("lock", "--yes")
    assert Path("gateway.lock").read_text() == text


def test_help_loads_no_framework(home):
    line = [sys.executable, "-X", "importtime", *home.command[1:], "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "lock" in done.stdout
    assert not any(name in done.stderr for name in (" mcp", "starlette", "httpx", "yaml"))


def test_the_docs_example_is_valid(monkeypatch):
    monkeypatch.setenv("TICKETS_TOKEN", "t")
    settings = load_settings(Path(__file__).parents[3] / "docs/examples/gateway.yaml")
    assert list(settings.mcp_servers) == ["files", "tickets"]
    assert len(load_policy(settings.policy).spec.rules) == 2
