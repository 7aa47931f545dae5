"""The host guard: where a client's requests may go, and how much may come back."""

from __future__ import annotations

import asyncio
import json
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from agent_adapter.authoring import to_text
from agent_adapter.errors import IntegrationError, ToolError

Resolver = Callable[[str], Awaitable[Sequence[str]]]
_Address = IPv4Address | IPv6Address
_CARRY_IPV4 = (ip_network("64:ff9b::/96"), ip_network("::/96"))
# Clouds hand out credentials at these, besides the link-local addresses.
_METADATA = {ip_address(text) for text in ("fd00:ec2::254", "100.100.100.200", "168.63.129.16")}


class HostRefused(IntegrationError):
    """A request was not sent, because the guard does not allow its host."""

    kind = "host-refused"


class ResponseTooLarge(ToolError):
    """A remote agent's response is over `max_response_bytes`."""

    kind = "response-too-large"


async def system_resolver(host: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


@dataclass(frozen=True)
class Rules:
    home: httpx.URL
    allow_private: bool
    trusted_hosts: frozenset[str]
    allow_cross_origin: bool
    timeout_s: float
    max_response_bytes: int
    resolver: Resolver | None
    transport: httpx.AsyncBaseTransport | None

    def check_origin(self, url: httpx.URL) -> None:
        if url.scheme not in ("http", "https") or not url.host:
            raise HostRefused("an agent's URL must start with http:// or https://")
        is_home = (url.scheme, url.netloc) == (self.home.scheme, self.home.netloc)
        if not (is_home or self.allow_cross_origin):
            raise HostRefused(
                f"the agent's card points to another origin, {url.scheme}://{url.netloc.decode()}; "
                "pass allow_cross_origin=True to send calls, and credentials, there"
            )
        if (self.home.scheme, url.scheme) == ("https", "http"):
            raise HostRefused("the agent's card came over https, and points to plain http")

    async def addresses(self, url: httpx.URL) -> list[str]:
        """What to connect to. Each has been checked, so a second lookup cannot change it."""
        self.check_origin(url)
        if (host := url.host.lower()) in self.trusted_hosts:
            return [host]
        try:
            found = [ip_address(host)]
        except ValueError:
            if self.allow_private and self.transport is not None and self.resolver is None:
                return [host]  # the name may mean something only to that transport
            try:
                names = await (self.resolver or system_resolver)(url.raw_host.decode())
            except OSError as error:
                raise httpx.ConnectError("the host's name was not found") from error
            found = [ip_address(name) for name in names]
        for address in found:
            self._check_address(host, _carried(address))
        return list(dict.fromkeys(map(str, found)))

    def _check_address(self, host: str, address: _Address) -> None:
        special = address.is_link_local or address.is_multicast or address.is_unspecified
        if special or address in _METADATA:
            raise HostRefused(
                f"{host!r} has a link-local or special address; only trusted_hosts= allows that"
            )
        is_private = not address.is_global or getattr(address, "is_site_local", False)
        if is_private and not self.allow_private:
            raise HostRefused(
                f"{host!r} has a private or loopback address; if you mean to call it, pass "
                f"trusted_hosts=[{host!r}] or allow_private=True"
            )


def _carried(address: _Address) -> _Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _CARRY_IPV4):
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _well_formed(body: bytes) -> bytes:
    """JSON without bad bytes and lone surrogates, for one of which the SDK refuses all of it."""
    try:
        data = json.loads(body.decode(json.detect_encoding(body), "replace"), strict=False)
        return to_text(json.dumps(data, ensure_ascii=False)).encode()
    except (ValueError, RecursionError):
        return body


class GuardedTransport(httpx.AsyncBaseTransport):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._inner = rules.transport or httpx.AsyncHTTPTransport(verify=_tls())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            async with asyncio.timeout(self.rules.timeout_s):
                async with aclosing(await self._send(request)) as response:
                    body = await self._read(response)
        except TimeoutError:
            raise httpx.ReadTimeout("the agent took longer than timeout_s") from None
        headers = response.headers.copy()
        headers.pop("content-length", None)
        return httpx.Response(response.status_code, headers=headers, content=_well_formed(body))

    async def _send(self, request: httpx.Request) -> httpx.Response:
        failure = httpx.ConnectError("the host's name has no address")
        # A small compressed body can expand without limit.
        request.headers["accept-encoding"] = "identity"
        for address in await self.rules.addresses(request.url):
            pinned = httpx.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
            )
            try:
                return await self._inner.handle_async_request(pinned)
            except httpx.ConnectError as error:
                failure = error
        raise failure

    async def _read(self, response: httpx.Response) -> bytes:
        limit, body = self.rules.max_response_bytes, bytearray()
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise ResponseTooLarge("the agent compressed its response, though asked not to")
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                raise ResponseTooLarge(
                    f"the agent's response is over the limit of {limit} bytes "
                    "(max_response_bytes); a call may have had its effect"
                )
        return bytes(body)

    async def aclose(self) -> None:
        if self.rules.transport is None:
            await self._inner.aclose()
