import pytest

from agent_adapter.errors import ConfigError

SIGN_IN = {"issuer": "https://login.example.com", "url": "https://tools.example.com"}
USER = {"as": "user", "issuer": "https://login.example.com", "client_id": "gateway"}
SERVICE = USER | {"as": "service", "client_secret": "s"}
URL = {"url": "https://a.example.com/mcp"}


@pytest.mark.parametrize(
    ("sign_in", "source", "told"),
    [
        (SIGN_IN | {"algorithms": "HS256"}, URL, "one or more of RS256"),
        (SIGN_IN | {"audiance": "x"}, URL, "did you mean 'audience'"),
        (SIGN_IN, URL | {"oauth": USER}, "needs sign_in.client_id"),
        (SIGN_IN | {"client_id": "web"}, URL | {"oauth": USER}, "set AA_LOGIN_KEY"),
        (None, {"command": "x", "oauth": SERVICE}, "oauth is for a url"),
        (None, {"url": "http://a.example.com", "oauth": SERVICE}, "must be like https://"),
        (None, URL | {"oauth": SERVICE, "headers": {"authorization": "x"}}, "take yours out"),
        (None, URL | {"oauth": SERVICE | {"list_as": "ann"}}, "list_as is for"),
    ],
)
def test_check_refuses_a_login_that_cannot_work(home, sign_in, source, told):
    home.write(sign_in=sign_in, mcpServers={"a": source})
    with pytest.raises(ConfigError, match=told):
        home.run("check")


def test_a_file_with_sign_in_is_not_served_anonymously(home):
    home.write(sign_in=SIGN_IN, mcpServers={"a": URL})
    with pytest.raises(ConfigError, match="leave --allow-anonymous out"):
        home.run("--allow-anonymous")
