"""OAuth for a client: the authorisation code flow with PKCE, under a client metadata document."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)

from agent_adapter.authoring import checks_types, require_methods
from agent_adapter.errors import ConfigError
from agent_adapter.integrations.base.serving import is_loopback


class MemoryTokenStorage:
    """One user's tokens and registration for one server, in this process only."""

    def __init__(self) -> None:
        self._tokens: OAuthToken | None = None
        self._client: OAuthClientInformationFull | None = None

    async def get_tokens(self) -> OAuthToken | None:
        return self._tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        """Keep the tokens of a login.

        Args:
            tokens: What the authorization server gave.
        """
        self._tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self._client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        """Keep the client's registration.

        Args:
            client_info: What the authorization server gave.
        """
        self._client = client_info


@checks_types
def client_metadata_document(
    client_metadata_url: str,
    *,
    redirect_uris: Sequence[str],
    client_name: str = "agent-adapter",
    scope: str | None = None,
) -> dict[str, Any]:
    """The JSON to publish at `client_metadata_url`, which is also the client's id.

    Args:
        client_metadata_url: An https:// URL with a path.
        redirect_uris: Where a login may come back to.
        client_name: What the login page calls the client.
        scope: The scopes that it asks for.

    Raises:
        ConfigError: The URL is not of that form, or there is no redirect URI.
    """
    url = urlsplit(client_metadata_url)
    if url.scheme != "https" or url.path in ("", "/") or url.fragment or "@" in url.netloc:
        raise ConfigError(
            "client_metadata_url must be an https:// URL with a path, and no user or fragment, "
            "such as https://app.example.com/client.json"
        )
    if isinstance(redirect_uris, str) or not redirect_uris:
        raise ConfigError("redirect_uris must be a list of one or more URLs")
    for uri in redirect_uris:
        _require_private("a redirect URI", uri)
    return {
        "client_id": client_metadata_url,
        "client_name": client_name,
        "redirect_uris": list(redirect_uris),
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    } | ({"scope": scope} if scope else {})


@checks_types
def oauth_client(
    server_url: str,
    *,
    client_metadata_url: str,
    redirect_uri: str,
    redirect_handler: Callable[[str], Awaitable[None]],
    callback_handler: Callable[[], Awaitable[AuthorizationCodeResult]],
    storage: Any = None,
    client_name: str = "agent-adapter",
    scope: str | None = None,
) -> OAuthClientProvider:
    """One user's login, for `mcp_client(server_url, auth=...)` or a `credentials` callback.

    Args:
        server_url: The MCP endpoint.
        client_metadata_url: Where `client_metadata_document` is published. With a server that
            does not read such documents, the client registers itself.
        redirect_uri: Where the browser comes back to.
        redirect_handler: Sends the user to the URL that it gets.
        callback_handler: Waits for the browser, and returns the code and state that it brought.
        storage: The SDK's `TokenStorage`; by default, a new `MemoryTokenStorage`.
        client_name: What the consent page shows.
        scope: The scopes to ask for, with spaces between.
    """
    _require_private("server_url", server_url)
    require_methods("storage", storage, "get_tokens", "set_tokens", "get_client_info")
    document = client_metadata_document(
        client_metadata_url, redirect_uris=[redirect_uri], client_name=client_name, scope=scope
    )
    return OAuthClientProvider(
        server_url,
        OAuthClientMetadata.model_validate(document),
        MemoryTokenStorage() if storage is None else storage,
        redirect_handler,
        callback_handler,
        client_metadata_url=client_metadata_url,
    )


def _require_private(what: str, url: str) -> None:
    parts = urlsplit(url)
    if not parts.scheme or (parts.scheme == "http" and not is_loopback(parts.hostname)):
        raise ConfigError(f"{what} must use https://, or http:// on loopback, to keep tokens safe")
