import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

import pytest
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.shared.auth import AuthorizationCodeResult
from starlette.responses import JSONResponse
from starlette.routing import Route

from agent_adapter.errors import ConfigError
from agent_adapter.integrations.mcp import (
    MemoryTokenStorage,
    client_metadata_document,
    mcp_client,
    oauth_client,
    streamable_http_app,
)

CLIENT = "https://app.example.com/client.json"
BACK = "http://127.0.0.1:9/back"


async def test_a_user_logs_in_with_pkce_under_the_documents_url(shop, listening):
    asked = {}

    class Verifier:
        async def verify_token(self, token):
            found = AccessToken(token=token, client_id=CLIENT, subject="ann", scopes=[])
            return found if token == "t0ken" else None

    async def issue(request):
        form = dict(parse_qsl((await request.body()).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert (form["code"], proof.decode().rstrip("=")) == ("c0de", asked["code_challenge"])
        return JSONResponse({"access_token": "t0ken", "token_type": "Bearer"})

    def app(url):
        about = {
            "issuer": url,
            "authorization_endpoint": f"{url}/authorize",
            "token_endpoint": f"{url}/token",
            "code_challenge_methods_supported": ["S256"],
            "client_id_metadata_document_supported": True,
        }
        return streamable_http_app(
            shop.registry,
            auth=AuthSettings(
                issuer_url=url, resource_server_url=f"{url}/mcp", validate_token_resource=False
            ),
            token_verifier=Verifier(),
            custom_starlette_routes=[
                Route("/.well-known/oauth-authorization-server", lambda _: JSONResponse(about)),
                Route("/token", issue, methods=["POST"]),
            ],
        )

    async def visit(url):
        asked.update(parse_qsl(urlsplit(url).query))

    async def come_back():
        return AuthorizationCodeResult(code="c0de", state=asked["state"])

    storage = MemoryTokenStorage()
    async with listening(app) as url:
        auth = oauth_client(
            f"{url}/mcp",
            client_metadata_url=CLIENT,
            redirect_uri=BACK,
            redirect_handler=visit,
            callback_handler=come_back,
            storage=storage,
        )
        async with mcp_client(f"{url}/mcp", auth=auth) as client:
            assert (await client.call_tool("whoami")).content[0].text == "ann"
    assert asked["client_id"] == client_metadata_document(CLIENT, redirect_uris=[BACK])["client_id"]
    assert (await storage.get_tokens()).access_token == "t0ken"
    assert "t0ken" not in repr(storage)


@pytest.mark.parametrize(
    ("url", "uris"),
    [
        ("http://app.example.com/client.json", [BACK]),
        ("https://app.example.com/", [BACK]),
        (CLIENT, BACK),
        (CLIENT, ["http://app.example.com/back"]),
    ],
)
def test_an_unsafe_document_is_refused(url, uris):
    with pytest.raises(ConfigError):
        client_metadata_document(url, redirect_uris=uris)
