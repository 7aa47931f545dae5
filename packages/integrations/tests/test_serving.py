import asyncio

import pytest

from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import (
    HostCheck,
    RequestRefused,
    TokenTable,
    bearer_token,
    decode_json,
    is_loopback,
    read_body,
    tokens_from_env,
)


def sending(*chunks, then=None):
    messages = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]

    async def receive():
        return messages.pop(0) if messages else then or await asyncio.Future()

    return receive


async def test_a_body_is_bounded_in_size_and_time():
    assert await read_body(sending(b"a", b"b", then={"type": "http.request"})) == b"ab"
    for receive, options, status in [
        (sending(b"abc", b"def"), {"max_bytes": 5}, 413),
        (sending(), {"content_length": "9" * 5000}, 413),
        (sending(b"a"), {"timeout_s": 0.01}, 408),
        (sending(b"a", then={"type": "http.disconnect"}), {}, 400),
    ]:
        with pytest.raises(RequestRefused) as refused:
            await read_body(receive, **options)
        assert refused.value.status == status


@pytest.mark.parametrize(
    "body", [b"{hunter2", b"[" * 100_000, b"[" * 80 + b"]" * 80, b"NaN", b'"\xff"', b"1" * 5000]
)
def test_json_that_could_not_be_stored_is_refused_without_an_echo(body):
    with pytest.raises(RequestRefused, match="the body") as refused:
        decode_json(body)
    assert "hunter2" not in str(refused.value) and refused.value.__context__ is None


def test_only_this_machines_names_are_loopback():
    assert all(map(is_loopback, ["localhost", "127.0.0.2", "[::1]", "::ffff:127.0.0.1"]))
    assert not any(map(is_loopback, [None, "", "localhost.example", "0.0.0.0", "192.0.2.1"]))


@pytest.mark.parametrize(
    ("check", "host", "origin", "status"),
    [
        (HostCheck(), "localhost:80", "http://localhost:80", None),
        (HostCheck(), "localhost:80", "http://localhost:81", 403),
        (HostCheck(), "localhost", "null", 403),
        (HostCheck(), "rebound.example", None, 421),
        (HostCheck(), "rebound.example@localhost", None, 421),
        (HostCheck(["api.example"], ["https://app.example/"]), "API.example:8", None, None),
        (
            HostCheck(["api.example"], ["https://a.example"]),
            "api.example",
            "https://a.example",
            None,
        ),
        (HostCheck(["api.example:1"]), "api.example:2", None, 421),
    ],
)
def test_hosts_and_origins(check, host, origin, status):
    try:
        check.check(host, origin)
    except RequestRefused as refused:
        assert refused.status == status
    else:
        assert status is None


def test_tokens_are_looked_up_and_never_shown():
    table = TokenTable({"s3cret": "ann"})
    headers = ["bearer  s3cret ", "Basic s3cret", "Bearer", None]
    assert [table.get(bearer_token(header)) for header in headers] == ["ann", None, None, None]
    assert "s3cret" not in repr(vars(table))
    with pytest.raises(ConfigError, match="not empty"):
        TokenTable({"": "anyone"})


def test_a_command_takes_tokens_from_the_environment_or_is_anonymous(monkeypatch):
    monkeypatch.setenv("AGENT_ADAPTER_TOKENS", "YQ===app+read, b=ada")
    callers = {t: (p.id, set(p.scopes)) for t, p in tokens_from_env(False).items()}
    assert callers == {"YQ==": ("app", {"read"}), "b": ("ada", set())}
    monkeypatch.setenv("AGENT_ADAPTER_TOKENS", "b=ada+team:eu+group:finance+group:leads")
    assert tokens_from_env(False)["b"].claims == {"team": ["eu"], "groups": ["finance", "leads"]}
    with pytest.raises(ConfigError, match="unset it"):
        tokens_from_env(True)
    monkeypatch.setenv("AGENT_ADAPTER_TOKENS", " ")
    assert tokens_from_env(True) == {}
    with pytest.raises(ConfigError, match="set AGENT_ADAPTER_TOKENS"):
        tokens_from_env(False)
