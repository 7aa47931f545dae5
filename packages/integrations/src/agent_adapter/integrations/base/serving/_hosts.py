"""Who may reach a server: the client's address, and the Host and Origin headers."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from agent_adapter.errors import ConfigError

from ._refusal import RequestRefused


def is_loopback(host: str | None) -> bool:
    """Return whether a host is this machine. Nothing is looked up.

    Args:
        host: A name or an address, with no port.
    """
    name = (host or "").strip("[]").lower()
    try:
        address = ip_address(name)
    except ValueError:
        return name == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def require_local_client(client: str | None) -> None:
    """Refuse a peer address that is not loopback, or is unknown.

    Args:
        client: The peer's address.

    Raises:
        RequestRefused: It is not this machine.
    """
    if not is_loopback(client):
        raise RequestRefused(
            "this server has no authentication, so it serves only its own machine; "
            "give it an authenticator to serve others",
            status=403,
            kind="non-local-client",
        )


def _split(authority: str) -> tuple[str, int | None] | None:
    try:
        parts = urlsplit(f"//{authority}")
        is_bare = parts.netloc == authority and "@" not in authority
        return (parts.hostname, parts.port) if is_bare and parts.hostname else None
    except ValueError:
        return None


class HostCheck:
    """Keeps web pages from driving a server, directly or by DNS rebinding.

    Args:
        allowed_hosts: Names, each with or without a port; None is any name for loopback.
        allowed_origins: Pages that may call it, besides those that it serves itself.

    Raises:
        ConfigError: A list is given as one string, or a host is not `name` or `name:port`.
    """

    def __init__(
        self, allowed_hosts: Iterable[str] | None = None, allowed_origins: Iterable[str] = ()
    ) -> None:
        if isinstance(allowed_hosts, str) or isinstance(allowed_origins, str):
            raise ConfigError("allowed hosts and origins must be lists, such as ['example.com']")
        self._origins = {origin.lower().rstrip("/") for origin in allowed_origins}
        self._hosts = None
        if allowed_hosts is not None:
            hosts = {host: _split(host.removesuffix(":*")) for host in allowed_hosts}
            if bad := [host for host, parts in hosts.items() if parts is None]:
                raise ConfigError(f"allowed_hosts takes 'name' or 'name:port', got {bad}")
            self._hosts = set(hosts.values())

    def check(self, host: str | None, origin: str | None = None) -> None:
        """Refuse a request unless both header values are allowed.

        Args:
            host: Its Host header.
            origin: Its Origin header, if it has one.

        Raises:
            RequestRefused: One of them is not allowed.
        """
        if not self._allows(host or ""):
            raise RequestRefused(
                "the Host header names another server; add it to allowed_hosts if it is this one",
                status=421,
                kind="host-not-allowed",
            )
        if origin is None or origin.lower() in self._origins:
            return
        scheme, _, authority = origin.lower().partition("://")
        if scheme not in ("http", "https") or authority != (host or "").lower():
            raise RequestRefused(
                "a page from another origin may not call this server",
                status=403,
                kind="origin-not-allowed",
            )

    def _allows(self, authority: str) -> bool:
        if (parts := _split(authority)) is None:
            return False
        if self._hosts is None:
            return is_loopback(parts[0])
        return parts in self._hosts or (parts[0], None) in self._hosts
