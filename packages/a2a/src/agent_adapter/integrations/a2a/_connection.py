"""Connecting to a remote agent."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import httpx
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from google.protobuf.json_format import ParseError

from agent_adapter.authoring import checks_types, require_amount, require_count
from agent_adapter.errors import ConfigError, IntegrationError

from ._card import CARD_PATH
from ._guard import GuardedTransport, Resolver, Rules

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
Signing = tuple[Mapping[str, str] | None, Any]
"""Headers, and an `httpx` auth."""


@dataclass
class A2AConnection:
    """An open A2A client, the card that it was built from, and its HTTP client."""

    card: AgentCard = field(repr=False)
    """The agent's card."""
    client: Client
    """The SDK's client."""
    http: Any
    """The `httpx` client under it."""
    rules: Rules | None = field(default=None, init=False, repr=False)
    """Which addresses it may reach."""
    signing: Signing = field(default=(None, None), init=False, repr=False)
    """The headers and the auth that it was opened with."""

    async def aclose(self) -> None:
        """Close it; the tools that were imported from it stop working."""
        await self.client.close()
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @asynccontextmanager
    async def for_one_call(self, signing: Signing | None) -> AsyncIterator[Client]:
        """A client that shares no socket or cookie with another call, on the caller's loop.

        Args:
            signing: The caller's own headers and auth, in place of the connection's.

        Raises:
            ConfigError: The connection is closed.
        """
        if self.http.is_closed:
            raise ConfigError("the A2A connection is closed; its tools work only while it is open")
        if self.rules is None:
            yield self.client
            return
        async with _http_client(self.rules, signing or self.signing) as http:
            yield _a2a_client(self.card, http)


def _http_client(rules: Rules, signing: Signing) -> httpx.AsyncClient:
    headers, auth = signing
    transport = GuardedTransport(rules)
    return httpx.AsyncClient(
        headers=headers, auth=auth, timeout=rules.timeout_s, transport=transport, trust_env=False
    )


def _a2a_client(card: AgentCard, http: httpx.AsyncClient) -> Client:
    config = ClientConfig(
        streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=_BINDINGS
    )
    return ClientFactory(config).create(card)


@checks_types
async def connect_a2a(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    auth: Any = None,
    allow_private: bool = False,
    trusted_hosts: Iterable[str] = (),
    allow_cross_origin: bool = False,
    timeout_s: float = 30.0,
    max_response_bytes: int = 4194304,
    http_transport: Any = None,
    resolver: Resolver | None = None,
) -> A2AConnection:
    """Fetch the card at `url` + `CARD_PATH`, and open a client. Redirects are not followed.

    Args:
        url: The agent's base URL.
        headers: Sent with each request.
        auth: An `httpx` auth for each request.
        allow_private: Allow private and loopback addresses, though not link-local ones.
        trusted_hosts: Names or addresses that are allowed wherever they lead.
        allow_cross_origin: Let the card send calls, and credentials, to another origin.
        timeout_s: The limit of each HTTP request.
        max_response_bytes: The limit of each response.
        http_transport: An `httpx` transport to use under the guard; you close it.
        resolver: Gives the addresses of a name, in place of the system.

    Raises:
        ConfigError: A setting is invalid.
        IntegrationError: The card cannot be fetched or used.
    """
    if isinstance(trusted_hosts, str):
        raise ConfigError(f"trusted_hosts must be a list, such as [{trusted_hosts!r}]")
    rules = Rules(
        home := _parsed(url),
        allow_private,
        frozenset(host.lower().strip("[]") for host in trusted_hosts),
        allow_cross_origin,
        require_amount("timeout_s", timeout_s),
        require_count("max_response_bytes", max_response_bytes),
        resolver,
        http_transport,
    )
    rules.check_origin(home)
    http = _http_client(rules, (headers, auth))
    try:
        card = await _fetch_card(http, home)
        offered = [way for way in card.supported_interfaces if way.protocol_binding in _BINDINGS]
        for interface in offered:
            rules.check_origin(_parsed(interface.url))
        try:
            connection = A2AConnection(card, _a2a_client(card, http), http)
        except ValueError:
            raise IntegrationError(f"the agent offers none of the bindings {_BINDINGS}") from None
    except BaseException:
        await http.aclose()
        raise
    connection.rules, connection.signing = rules, (headers, auth)
    return connection


def _parsed(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL:
        raise IntegrationError("the agent's URL is malformed") from None


async def _fetch_card(http: httpx.AsyncClient, home: httpx.URL) -> AgentCard:
    path = home.path.removesuffix(CARD_PATH).rstrip("/") + CARD_PATH
    failed = f"cannot read the agent card at {home.host}{path}"
    try:
        response = await http.get(home.copy_with(path=path))
    except httpx.HTTPError as error:
        raise IntegrationError(f"{failed} ({type(error).__name__})") from error
    if not response.is_success:
        hint = "; pass valid headers= or auth=" if response.status_code in (401, 403) else ""
        hint = (
            "; redirects are not followed, so pass the final URL" if response.is_redirect else hint
        )
        raise IntegrationError(f"{failed}: HTTP {response.status_code}{hint}")
    try:
        return parse_agent_card(response.json())
    except (ValueError, RecursionError, ParseError) as error:
        raise IntegrationError(f"{failed}: it is not an agent card in JSON") from error
