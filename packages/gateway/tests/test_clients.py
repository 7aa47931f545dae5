"""Desktop clients' files, in the forms that each client reads."""

import json
from pathlib import Path

import pytest

from agent_adapter.errors import ConfigError
from agent_adapter.gateway._loading import load_settings

RUN = {"command": "sh", "args": ["-c", "a b"]}
KEY = {"env": {"KEY": "hunter2-hunter2"}}
FILES = {
    "Copilot": {"mcpServers": {"a": RUN | {"type": "local", "tools": ["*"], "env": {"KEY": "$K"}}}},
    "Gemini": {
        "ui": {"theme": "Dracula"},
        "mcp": {"excluded": ["b"]},
        "mcpServers": {"a": RUN | KEY | {"trust": True}, "b": RUN},
    },
    "OpenCode": {
        "model": "some/model",
        "mcp": {
            "a": {
                "type": "local",
                "command": ["sh", "-c", "a b"],
                "environment": {"KEY": "{env:K}"},
            },
            "b": {"type": "remote", "url": "{env:UNSET}", "enabled": False},
        },
    },
    "Zed": {"context_servers": {"a": {"command": {"path": "sh", "args": RUN["args"], **KEY}}}},
    "VS Code's settings": {
        "editor.tabSize": 2,
        "mcp": {"inputs": [], "servers": {"a": RUN | {"env": {"KEY": "${input:k}", "N": None}}}},
    },
    "an input's default": {
        "inputs": [{"id": "apiKey", "default": "hunter2-hunter2"}],
        "servers": {"a": RUN | {"env": {"KEY": "${input:apiKey}"}}},
    },
    "Continue": {"name": "mine", "mcpServers": [{"name": "a", **RUN, **KEY}]},
    "a plug-in's": {"a": RUN | {"env": {"KEY": "${process.env.K}"}, "oauth": False}},
    "rules for a shell": {
        "mcp": {"git": RUN | KEY},
        "permission": {"bash": {"git *": "ask"}},
        "agent": {"plan": {"prompt": "Use git.", "tools": {"write": False}}},
    },
    "one line": {"mcpServers": {"_note": "x", "a": {"command": "sh -c 'a b'", "//": "x", **KEY}}},
}


def load(data, name="mcp.json"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(data if isinstance(data, str) else json.dumps(data))
    return load_settings(Path(name))


@pytest.mark.parametrize("client", FILES)
def test_each_clients_form_comes_to_the_same_server(home, monkeypatch, client):
    monkeypatch.setenv("K", "hunter2-hunter2")
    (server,) = load(FILES[client]).mcp_servers.values()
    assert {"command": server.command, "args": server.args, "env": server.environment} == RUN | KEY


def test_codexs_toml_names_its_variables(home, monkeypatch):
    monkeypatch.setenv("K", "k")
    text = """approval_policy = "never"
    [mcp_servers.a]
    url = "http://127.0.0.1:1/mcp"
    bearer_token_env_var = "K"
    env_http_headers = {X-Key = "K"}
    tool_timeout_sec = 5"""
    settings = load(text, "config.toml")
    assert settings.mcp_servers["a"].headers == {"Authorization": "Bearer k", "X-Key": "k"}
    assert (settings.mcp_servers["a"].timeout_s, settings.left_out) == (5, ["approval_policy"])


def test_a_projects_file_starts_at_the_project_and_reads_its_env_file(home):
    Path(".env").write_text("# Keys\r\nexport A='hunter2 ${B}'\r\nB=1\r\n", "utf-8-sig")
    entry = {"command": "x", "args": ["${workspaceFolder}${/}a"], "env": {"B": "2"}}
    for path in ("${workspaceFolder}/.env", ".env"):
        settings = load({"servers": {"a": entry | {"envFile": path}}}, ".vscode/mcp.json")
        server = settings.mcp_servers["a"]
        assert (server.args, server.cwd) == ([str(Path.cwd() / "a")], str(Path.cwd()))
        assert server.environment == {"A": "hunter2 ${B}", "B": "2"}
        assert settings.secrets.masked("hunter2 ${B}") == "${A}"


@pytest.mark.parametrize(
    "narrowing",
    [
        {"disabledTools": ["write"]},
        {"excludeTools": ["wr*"], "disabledTools": []},
        {"includeTools": ["read", "write"], "excludeTools": ["write"]},
        {"enabled_tools": ["read"], "tools": ["*"]},
        {"tools": {"write": {"enabled": False}, "read": {"approval_mode": "approve"}}},
    ],
)
def test_a_key_that_narrows_access_is_obeyed(home, narrowing):
    server = load({"mcpServers": {"a": RUN | narrowing}}).mcp_servers["a"]
    assert server.serves_tool("read") and not server.serves_tool("write")


@pytest.mark.parametrize(
    ("rest", "served", "confirmed"),
    [
        ({"excludeTools": ["write", "b__read"]}, ["read"], []),
        ({"tools": {"exclude": ["a__write"]}}, ["read"], []),
        ({"tools": {"a*": False}}, [], []),
        ({"permission": {"a_write": "deny", "*": "ask"}}, ["read"], ["read"]),
        ({"permission": "deny"}, [], []),
        ({"permissions": {"allow": ["mcp__a"], "deny": ["mcp__a__write"]}}, ["read"], []),
        ({"permissions": {"ask": ["mcp__a"]}}, ["read", "write"], ["read", "write"]),
    ],
)
def test_what_the_rest_of_the_file_says_of_a_servers_tools_is_obeyed(home, rest, served, confirmed):
    server = load({"mcpServers": {"a": RUN}} | rest, "settings.jsonc").mcp_servers["a"]
    assert list(filter(server.serves_tool, ["read", "write"])) == served
    assert list(filter(server.confirms, served)) == confirmed


def test_a_plug_ins_root_is_its_files_folder(home):
    settings = load({"a": {"command": "$HOME/a", "args": ["${CLAUDE_PLUGIN_ROOT}"]}})
    server = settings.mcp_servers["a"]
    assert (server.command, server.args) == ("~/a", [str(Path.cwd())])


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ({"mcp": {"db": RUN}, "agent": {"a": {"tools": {"db*": False}}}}, "agent.a narrows"),
        ({"mcp": {"a": {"url": "http://a", "oauth": {"clientId": "x"}}}}, "Register a client"),
        ({"a": {"url": "http://a", "headersHelper": "x"}}, "runs no headersHelper"),
        ({"servers": {"a": RUN | {"sandboxEnabled": True}}}, "sandboxEnabled: unknown key"),
        ({"servers": {"a": RUN | {"envFile": "gone.env"}}}, "cannot read .*gone.env"),
        ({"servers": {"a": RUN | {"args": ["${input:path}"]}}}, "INPUT_PATH is not set"),
        ({"mcpServers": {"a": RUN | {"tools": {"read": True}}}}, "tools.0"),
        ({"mcpServers": {"a": RUN}, "policies": {}}, "policies: unknown key"),
        ({"mcpServers": {"a": RUN}, "rules": []}, "rules: unknown key"),
        ({"mcpServers": {"a": RUN}, "audit": True, "theme": ""}, "theme: unknown key"),
    ],
)
def test_what_cannot_be_obeyed_refuses_the_file(home, data, says):
    with pytest.raises(ConfigError, match=says):
        load(data)


def test_check_finds_a_rule_that_fits_no_locked_tool_and_starts_nothing(home):
    sources = {"notes": home.notes | {"disabledTools": ["write"]}}
    home.write(mcpServers=sources, policy={"rules": [{"tools": "notes_read", "confirm": True}]})
    with pytest.raises(ConfigError, match="nothing of notes"):
        home.run("check")
    home.run("lock", "--yes")
    assert "serves 1 tool." in home.run("check").output
    home.write(mcpServers=sources, policy={"rules": [{"tools": "notes_raed", "allow": False}]})
    with pytest.raises(ConfigError, match="did you mean 'notes_read'"):
        home.run("check")
    assert len(home.pids()) == 1 and not Path(".agent_adapter").exists()
